package cloud

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
)

// InjectARMFault makes the emulator fail or delay the requests that match, until
// endARMFault or the end of the arm. It also affects the checks' own reads, so narrow
// it with operation. It needs azure-emulator.
type InjectARMFault struct {
	// Name identifies the fault to endARMFault. It defaults to the kind.
	Name string `json:"name,omitempty"`
	// Kind is throttle (429), fail (an error at once), failOperation (accepted,
	// then failed), hang (no answer), delay (a late answer) or slowOperation
	// (accepted, and without effect until duration has passed or the fault ends).
	Kind string `json:"kind"`
	// Operation is a pattern over ARM's operation names, such as
	// Microsoft.Compute/disks/write or */virtualMachines/write.
	Operation string `json:"operation,omitempty"`
	// Resource is a pattern over the request's path, such as */aks-workers-*.
	Resource string `json:"resource,omitempty"`
	// Probability is the share of matching requests that is hit, drawn from the
	// seed. It defaults to 1.
	Probability *float64 `json:"probability,omitempty"`
	// Count is the maximum number of requests to hit. The SDK tries each call four times.
	Count int `json:"count,omitempty"`
	// Duration is the Retry-After of throttle, or the length of delay and slowOperation.
	Duration world.Duration `json:"duration,omitempty"`
	// Status is the HTTP status of fail. It defaults to 500.
	Status int `json:"status,omitempty"`
	// Code is ARM's error code, such as QuotaExceeded.
	Code string `json:"code,omitempty"`
	// Message is the text of the error.
	Message string `json:"message,omitempty"`
}

// faultIDs holds the emulator's id of each active fault, by name.
type faultIDs map[string]string

// hitsByID holds the hits of each fault that has ended.
type hitsByID map[string]int

// Validate checks the fields when the scenario is loaded.
func (f *InjectARMFault) Validate() error {
	fault := f.fault(world.Timing{}.Of)
	if f.Duration != "" {
		fault.Duration = 1 // its length depends on the target
	}
	return fault.Validate()
}

func (f *InjectARMFault) fault(length func(world.Duration) time.Duration) emulatorapi.Fault {
	return emulatorapi.Fault{
		Kind: emulatorapi.Kind(f.Kind), Operation: f.Operation, Resource: f.Resource,
		Probability: f.Probability, Count: f.Count, Duration: emulatorapi.Duration(length(f.Duration)),
		Status: f.Status, Code: f.Code, Message: f.Message,
	}
}

// Do starts the fault. Only endARMFault can tell whether it hit anything.
func (f *InjectARMFault) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	active, name := step.State[faultIDs](arm), cmp.Or(f.Name, f.Kind)
	control, err := emulator(arm)
	if err != nil {
		return nil, err
	}
	if _, taken := active[name]; taken {
		return nil, fmt.Errorf("an ARM fault named %q is already active; give this one another name", name)
	}
	fault, err := control.AddFault(ctx, f.fault(arm.Duration))
	if err != nil {
		return nil, err
	}
	active[name] = fault.ID
	arm.AwaitHit(step.Hit{Name: "the ARM fault " + name, Happened: func(ctx context.Context) (bool, error) {
		if active[name] != fault.ID {
			return step.State[hitsByID](arm)[fault.ID] > 0, nil
		}
		now, err := control.Fault(ctx, fault.ID)
		return now.Hits > 0, err
	}})
	arm.Defer(func(ctx context.Context) error {
		if active[name] != fault.ID {
			return nil
		}
		_, err := endFault(ctx, arm, name, fault.ID)
		return err
	})
	return []string{"ARM fault " + name}, nil
}

// EndARMFault ends a fault of injectARMFault, and releases the requests and operations
// that it was holding. In the fault phase, it counts as landed only if the fault hit a
// request.
type EndARMFault struct {
	// Name is the fault's name, or its kind if it was given none.
	Name string `json:"name"`
}

// Do removes the fault and reads back its hits.
func (f *EndARMFault) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	active := step.State[faultIDs](arm)
	id, found := active[f.Name]
	if !found {
		return nil, fmt.Errorf("no ARM fault named %q is active", f.Name)
	}
	delete(active, f.Name)
	return endFault(ctx, arm, f.Name, id)
}

func endFault(ctx context.Context, arm *step.Arm, name, id string) ([]string, error) {
	control, err := emulator(arm)
	if err != nil {
		return nil, err
	}
	fault, err := control.RemoveFault(ctx, id)
	if err != nil {
		return nil, err
	}
	step.State[hitsByID](arm)[id] = fault.Hits
	arm.Logf("requests hit by ARM fault %s: %d", name, fault.Hits)
	if fault.Hits == 0 {
		return nil, nil
	}
	return []string{"ARM fault " + name}, nil
}
