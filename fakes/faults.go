package fakes

import (
	"fmt"

	"github.com/relapse/relapse/internal/azure/emulatorapi"
)

// Fault is a way for ARM to misbehave. It has a Kind; a scope of Operation,
// Resource, Region, Probability and Count, in which what is left out matches all;
// and Duration, Status, Code and Message for its effect. The emulator sets ID and
// Hits. docs/emulator.md describes each.
type Fault = emulatorapi.Fault

// FaultKind is what a fault does to a request.
type FaultKind = emulatorapi.Kind

// The kinds of fault.
const (
	// Throttle answers 429, with Duration as Retry-After.
	Throttle = emulatorapi.Throttle
	// Fail answers at once with Status and Code, and changes nothing.
	Fail = emulatorapi.Fail
	// FailOperation accepts a long-running operation, which then fails with Code.
	FailOperation = emulatorapi.FailOperation
	// Hang gives no answer until the caller gives up or the fault is removed.
	Hang = emulatorapi.Hang
	// Delay holds the request for Duration.
	Delay = emulatorapi.Delay
	// SlowOperation holds a long-running operation for Duration or, without one, until the fault is removed.
	SlowOperation = emulatorapi.SlowOperation
)

// Duration is the time.Duration of a Fault: fakes.Duration(time.Second).
type Duration = emulatorapi.Duration

// LabelLoss makes the machines of a Region, Pool or list of Instances boot
// without their pool's labels and taints. The emulator sets ID and Nodes.
type LabelLoss = emulatorapi.LabelLoss

// Provider is the emulator's quirks: the ways in which it can be asked to differ
// from today's AKS. docs/emulator.md describes each.
type Provider = emulatorapi.Provider

// AddFault starts a fault, and returns it with its ID.
func (a *Azure) AddFault(f Fault) (Fault, error) {
	if err := f.Validate(); err != nil {
		return Fault{}, err
	}
	return a.emulator.Faults().Add(f), nil
}

// RemoveFault ends a fault, releases the requests that it holds, and returns it with its Hits.
func (a *Azure) RemoveFault(id string) (Fault, error) {
	f, found := a.emulator.Faults().Remove(id)
	if !found {
		return f, fmt.Errorf("there is no fault with the id %q", id)
	}
	return f, nil
}

// AddLabelLoss starts a loss for the machines that boot from now on, and returns it with its ID.
func (a *Azure) AddLabelLoss(l LabelLoss) (LabelLoss, error) {
	if err := l.Validate(); err != nil {
		return LabelLoss{}, err
	}
	return a.emulator.Faults().AddLoss(l), nil
}

// RemoveLabelLoss ends a loss, and returns it with the Nodes that it hit.
func (a *Azure) RemoveLabelLoss(id string) (LabelLoss, error) {
	l, found := a.emulator.Faults().RemoveLoss(id)
	if !found {
		return l, fmt.Errorf("there is no label loss with the id %q", id)
	}
	return l, nil
}

// SetProvider changes the fields that p sets, and returns all of them.
func (a *Azure) SetProvider(p Provider) (Provider, error) {
	if err := p.Validate(); err != nil {
		return Provider{}, err
	}
	return a.emulator.SetProvider(p), nil
}
