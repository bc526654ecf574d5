package generic

import (
	"context"
	"fmt"

	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
)

// Wait goes on once a condition is true. Running out of time is an error.
type Wait struct {
	observe.Condition
}

// Do changes nothing.
func (w *Wait) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	outcome, err := w.Wait(ctx, step.Scope(arm))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", w.Of, err)
	}
	if len(outcome.RangedOverNothing) > 0 {
		arm.SelectedNothing(outcome.RangedOverNothing[0])
	}
	return nil, nil
}

// Plan is empty.
func (*Wait) Plan(context.Context, *step.Arm) ([]step.Change, error) { return nil, nil }

// SetsOwnTimeout marks the step as a step.SelfTimed.
func (*Wait) SetsOwnTimeout() {}
