package emulatorapi

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Kind is what a fault does to a request.
type Kind string

// The kinds of fault.
const (
	// Throttle answers 429 with Retry-After.
	Throttle Kind = "throttle"
	// Fail answers at once with Status and Code, and changes nothing.
	Fail Kind = "fail"
	// FailOperation accepts a long-running operation, which then fails with Code.
	FailOperation Kind = "failOperation"
	// Hang leaves the request unanswered until the caller gives up or the fault is removed.
	Hang Kind = "hang"
	// Delay holds the request for Duration before it is served.
	Delay Kind = "delay"
	// SlowOperation accepts a long-running operation, which takes effect only
	// after Duration or, without one, once the fault is removed.
	SlowOperation Kind = "slowOperation"
)

// Fault is a way for ARM to misbehave, and the requests that it applies to.
type Fault struct {
	// ID is set by the emulator.
	ID   string `json:"id,omitempty"`
	Kind Kind   `json:"kind"`

	// Operation is a pattern over ARM's operation names, such as
	// Microsoft.Compute/virtualMachineScaleSets/virtualMachines/write. In a
	// pattern * matches anything and case does not count. Empty matches all.
	Operation string `json:"operation,omitempty"`
	// Resource is a pattern over the request's path.
	Resource string `json:"resource,omitempty"`
	// Region is the location of the resource.
	Region string `json:"region,omitempty"`
	// Probability is the share of matching requests that is hit; all if nil.
	Probability *float64 `json:"probability,omitempty"`
	// Count ends the fault after that many hits; 0 is no limit.
	Count int `json:"count,omitempty"`

	// Duration is the Retry-After of Throttle (1s), or the length of Delay and SlowOperation.
	Duration Duration `json:"duration,omitempty"`
	// Status is the HTTP status of Fail (500).
	Status int `json:"status,omitempty"`
	// Code is ARM's error code (InternalServerError, or TooManyRequests for Throttle).
	Code    string `json:"code,omitempty"`
	Message string `json:"message,omitempty"`

	// Hits is how many requests the fault has struck; it is set by the emulator.
	Hits int `json:"hits"`
}

// Validate says what is wrong with f, if anything.
func (f Fault) Validate() error {
	kinds := []Kind{Throttle, Fail, FailOperation, Hang, Delay, SlowOperation}
	switch {
	case !slices.Contains(kinds, f.Kind):
		return fmt.Errorf("kind %q is not one of %v", f.Kind, kinds)
	case f.Probability != nil && (*f.Probability < 0 || *f.Probability > 1):
		return fmt.Errorf("probability %v is not between 0 and 1", *f.Probability)
	case f.Count < 0:
		return fmt.Errorf("count %d is negative", f.Count)
	case f.Duration < 0:
		return fmt.Errorf("duration %v is negative", time.Duration(f.Duration))
	case f.Kind == Delay && f.Duration == 0:
		return errors.New("a delay needs a duration")
	case f.Status != 0 && (f.Status < 400 || f.Status > 599):
		return fmt.Errorf("status %d is not an error status", f.Status)
	}
	return nil
}

// Duration is written as text, such as "250ms".
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	length, err := time.ParseDuration(string(text))
	*d = Duration(length)
	return err
}
