package generic

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/world"
)

// Run runs a command to its end. Whatever it leaves running is killed.
type Run struct {
	Program
	// Timeout ends the command. The default is ten minutes, or four
	// cloud-operations where that is longer.
	Timeout world.Duration `json:"timeout,omitempty"`
	// Undo is a command that takes the change back. It is journalled first, and
	// runs when the arm ends, or from `relapse clean` after a crash.
	Undo []string `json:"undo,omitempty"`
	// Landed is a check that shows the command's effect: it must not hold
	// before the command, and must after it. A fault needs one.
	Landed *observe.Probe `json:"landed,omitempty"`
}

// ValidateAsFault asks for proof that the command has done something.
func (r *Run) ValidateAsFault() error {
	if r.Landed == nil {
		return errors.New(`as a fault, run needs "landed": a check that shows its effect`)
	}
	return nil
}

// Do reports a change only if landed has come to hold, or was not asked for.
func (r *Run) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	spec, log, err := r.spec(ctx, arm, "run")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	var heldBefore bool
	if r.Landed != nil {
		if heldBefore, err = r.Landed.Holds(ctx, step.Scope(arm)); err != nil {
			return nil, fmt.Errorf("landed, before the command: %w", err)
		}
	}
	if len(r.Undo) > 0 {
		if err := arm.DeferCommand(r.Undo, spec.Dir); err != nil {
			return nil, fmt.Errorf("journal the undo: %w", err)
		}
	}
	timeout := arm.Duration(r.Timeout)
	if timeout == 0 {
		timeout = arm.DefaultTimeout()
	}
	limited, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %s", timeout.Round(time.Millisecond)))
	defer cancel()
	if err := step.Output(arm).Run(limited, spec); err != nil {
		if r.Landed != nil && ctx.Err() == nil {
			// Should mayFail excuse this failure, it still shows nothing of whether the command did its work.
			landed, _ := r.Landed.Holds(ctx, step.Scope(arm))
			landed = landed && !heldBefore || printedRefusal(err) != kube.NotRefused
			arm.AwaitHit(step.Hit{Name: "the command that failed", Happened: func(context.Context) (bool, error) { return landed, nil }})
		}
		return nil, r.classify(err)
	}
	if heldBefore {
		return nil, step.NoEffect(`shows no effect: "landed" held before the command too; check for something that the command changes`)
	}
	if r.Landed != nil {
		err := r.Landed.Wait(ctx, step.Scope(arm), world.PodReady)
		if unmet, ok := errors.AsType[*observe.UnmetError](err); ok {
			return nil, step.NoEffect(fmt.Sprintf(`shows no effect: "landed" was %v`, unmet))
		} else if err != nil {
			return nil, fmt.Errorf("landed: %w", err)
		}
	}
	return []string{r.String()}, nil
}
