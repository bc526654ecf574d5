package apifaults

import (
	"context"

	"github.com/relapse/relapse/internal/component/apitrace"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
)

// WaitQuiet goes on once a program has neither written nor heard of a change for a
// while. It first waits out a restart, and an API fault whose duration has begun.
// Events, Leases and changes of timestamps alone do not count.
type WaitQuiet struct {
	step.Client
	// For is how long the quiet must last. The default is 2s.
	For world.Duration `json:"for,omitempty"`
	// Within is how long the program may stay busy. After that the arm goes on, with
	// a note. The default is 30s.
	Within world.Duration `json:"within,omitempty"`
}

// Plan is empty.
func (*WaitQuiet) Plan(context.Context, *step.Arm) ([]step.Change, error) { return nil, nil }

// SetsOwnTimeout marks the step as a step.SelfTimed.
func (*WaitQuiet) SetsOwnTimeout() {}

// Do changes nothing.
func (w *WaitQuiet) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	proxy, err := step.Proxies(arm).Find(w.Name)
	if err != nil {
		return nil, err
	}
	program, err := step.World(arm).Programs.Find(w.Name)
	if err != nil {
		return nil, err
	}
	within := arm.Duration(w.Within.Or("30s"))
	quiet, err := apitrace.AwaitQuiet(ctx, step.Proxies(arm), apitrace.Subject{Program: program, Proxy: proxy}, arm.Duration(w.For.Or("2s")), within)
	if err == nil && !quiet {
		arm.Logf("%s is still busy after %s", w.Name, within)
	}
	return nil, err
}
