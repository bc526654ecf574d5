package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// relapseWindow is the least time that a remedied world is watched for the
// damage to come back.
const relapseWindow world.Duration = "1s"

// play runs the arm's script in its world, and fills in its result.
func (a *arm) play(ctx context.Context) error {
	if err := a.steps(ctx, "setup", a.script.Setup); err != nil {
		return err
	}
	neverHeld, err := a.falseAfterSetup(ctx)
	if err != nil {
		return err
	}
	if err := a.steps(ctx, "guard", a.script.Guard); err != nil {
		return err
	}
	a.enter("baseline")
	history, err := a.files.open("history.jsonl")
	if err != nil {
		return err
	}
	defer history.Close()
	observer, err := observe.Start(ctx, step.Scope(a.handle), observe.Options{
		Expect: a.script.Expect, Keep: a.script.Keep, Canary: a.job.Scenario.Canary(), MaxObjects: a.script.MaxObjects,
		Event: a.events.add, Began: a.events.began, History: history,
	})
	if err != nil {
		return err
	}
	complete, err := a.experiment(observer.Context(), observer, neverHeld)
	if cause := context.Cause(observer.Context()); err != nil && cause != nil {
		err = cause
	}
	// In the control, passing the cap is only more of the damage.
	if _, runaway := errors.AsType[*observe.RunawayError](err); runaway && (!a.guarded() || observer.Proven()) {
		a.handle.Logf("%v", err)
		complete, err = !a.guarded(), nil
	}
	observer.Close()
	a.takeOutcomes(observer.Outcomes(complete && err == nil))
	a.timeToDamage, a.runaways = observer.TimeToDamage(), observer.Runaways()
	if err == nil && complete {
		err = a.confirmHits(ctx)
	}
	if err == nil && !a.failed(a.record.Name) && a.guarded() {
		a.assert(ctx)
	}
	a.record.Checks = a.checks
	return err
}

// falseAfterSetup names the always checks of keep that the guard cannot be blamed
// for. Without a guard that is all of them, as nothing happens before the fault.
func (a *arm) falseAfterSetup(ctx context.Context) (names []string, err error) {
	// A canary that only looks has found something, whichever list the check is in.
	if len(a.script.Guard)+len(a.script.Fault)+len(a.script.Remedy)+len(a.script.Exercise) == 0 {
		return nil, nil
	}
	for _, check := range a.script.Keep {
		if check.Always == nil {
			continue
		}
		isFalse := true
		if len(a.script.Guard) > 0 {
			if isFalse, err = check.Always.IsFalse(ctx, step.Scope(a.handle)); err != nil {
				return nil, err
			}
		}
		if isFalse {
			names = append(names, check.Name)
		}
	}
	return names, nil
}

// experiment says whether the checks had their whole windows.
func (a *arm) experiment(ctx context.Context, o *observe.Observer, neverHeld []string) (complete bool, err error) {
	canary := a.job.Scenario.Canary()
	if err := o.AwaitBaseline(ctx); err != nil {
		return false, err
	}
	a.unhealthy, err = o.Begin(ctx, func(c observe.Check, keep bool) bool {
		return !keep && !canary || keep && slices.Contains(neverHeld, c.Name)
	})
	if err != nil || len(a.unhealthy) > 0 {
		return false, err
	}
	if err := a.fault(ctx); err != nil {
		return false, err
	}
	if a.guarded() {
		if goOn, err := a.cure(ctx, o); !goOn {
			return false, err
		}
	}
	a.enter("watch")
	if err := o.StepsEnded(ctx); err != nil {
		return false, err
	}
	if !a.guarded() {
		return true, o.AwaitBreak(ctx)
	}
	if a.control == nil && !canary {
		o.WaitFullWindow()
	}
	err = o.AwaitHold(ctx, observe.Hold{
		Enough: func(sinceFault, sinceSteps time.Duration) bool {
			return (len(a.script.Remedy) == 0 || sinceSteps >= a.handle.Duration(relapseWindow)) && a.outlastsControl(sinceFault)
		},
		Busy: func() bool {
			return slices.ContainsFunc(a.inForce, func(hit step.Hit) bool { return hit.Holding != nil && hit.Holding() })
		},
		AwaitObjects: func(c observe.Check, _ bool) bool { return !a.brokeInControl(c.Name) },
	})
	return !o.Proven(), err
}

func (a *arm) controlIsJudged() bool {
	if a.control == nil {
		return false
	}
	select {
	case <-a.control.judged:
		return true
	default:
		return false
	}
}

// outlastsControl says whether the arm has been watched twice as long as the
// damage took to show in the control.
func (a *arm) outlastsControl(sinceFault time.Duration) bool {
	return a.control == nil || a.controlIsJudged() && sinceFault >= 2*a.control.timeToDamage
}

func (a *arm) brokeInControl(check string) bool {
	return a.controlIsJudged() && slices.ContainsFunc(a.control.checks, func(c reports.Check) bool {
		return c.Name == check && c.State == reports.StateBroken
	})
}

// takeOutcomes does not let a check hold on the strength of having seen nothing,
// unless the control arm has shown that it can see the damage.
func (a *arm) takeOutcomes(outcomes []observe.Outcome) {
	for _, o := range outcomes {
		switch exit := a.unreadExit(o.Name); {
		case exit != "" && o.State == reports.StateHeld:
			o.State, o.Saw = reports.StateBroken, exit
		case !a.guarded():
		case len(o.RangedOverNothing) > 0 && !a.brokeInControl(o.Name):
			o.State, o.Saw = reports.StateBlind, fmt.Sprintf("it never saw a %s; if there may be none, add mayBeEmpty: true", o.RangedOverNothing[0])
		case len(o.CountedNothing) > 0:
			a.notes = append(a.notes, fmt.Sprintf("%q saw no object: there never was a %s", o.Name, o.CountedNothing[0]))
		}
		a.checks = append(a.checks, o.Check)
	}
}

// cure runs the remedy and the exercise, unless the verdict is in already.
func (a *arm) cure(ctx context.Context, o *observe.Observer) (goOn bool, err error) {
	if len(a.script.Remedy) > 0 && len(a.script.Fault) > 0 {
		a.enter("damage")
		undamaged, err := o.AwaitDamage(ctx)
		if err != nil {
			return false, err
		}
		// With nothing else to have prevented it, damage that never showed
		// leaves the remedy untried.
		if undamaged != "" && len(a.script.Guard) == 0 && maps.Equal(a.params(), a.job.Scenario.ArmParams(a.job.Set, false)) {
			a.miss(fmt.Sprintf("%q was not broken when the remedy began, so the remedy was not tried on it", undamaged))
		}
	}
	if o.Proven() {
		return false, nil
	}
	if err := a.steps(ctx, "remedy", a.script.Remedy); err != nil || o.Proven() {
		return false, err
	}
	return a.exercise(ctx)
}

func (a *arm) exercise(ctx context.Context) (goOn bool, err error) {
	if len(a.script.Exercise) > 0 {
		a.enter("exercise")
	}
	for i, s := range a.script.Exercise {
		done := a.do(ctx, "exercise", i, s)
		a.awaitRequired(done.Hits)
		unmet, waited := errors.AsType[*observe.UnmetError](done.err)
		switch {
		case done.err == nil && done.Unmatched != "" && len(done.changed) == 0:
			a.unexercised = cmp.Or(a.unexercised, fmt.Sprintf("%s selected nothing: there is no %s", done.name, done.Unmatched))
		case done.err == nil || done.excused:
		case kube.Blocked(done.err):
			a.harm = "legitimate work was refused: " + done.err.Error()
			return false, nil
		case waited && !unmet.Blind:
			a.harm = "legitimate work did not go through: " + done.err.Error()
			return false, nil
		default:
			return false, done.err
		}
	}
	return true, nil
}

func (a *arm) assert(ctx context.Context) {
	for _, assertion := range a.job.Assertions {
		outcome := reports.Check{Name: assertion.Name, Keep: true, State: reports.StateHeld, Evaluations: 1}
		if err := recoverPanic(func() error { return assertion.Test(ctx, a.handle) }); err != nil {
			outcome.State, outcome.Saw = reports.StateBroken, err.Error()
			if ctx.Err() != nil {
				outcome.State = reports.StateBlind
			}
		}
		a.checks = append(a.checks, outcome)
	}
}
