package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// relapseWindow is the least time that a remedied world is watched for the
// damage to come back.
const relapseWindow world.Duration = "1s"

// play runs the arm's script in its world, and fills in the armResult.
func (a *arm) play(ctx context.Context) error {
	if err := a.steps(ctx, "setup", a.script.Setup); err != nil {
		return err
	}
	if err := a.steps(ctx, "guard", a.script.Guard); err != nil {
		return err
	}
	a.enter("baseline")
	observer, err := observe.Observe(ctx, a.handle, a.script.Expect, a.script.Keep, a.script.MaxObjects)
	if err != nil {
		return err
	}
	complete, err := a.experiment(observer.Context(), observer)
	if cause := context.Cause(observer.Context()); err != nil && cause != nil {
		err = cause
	}
	// In the control, passing the cap is only more of the damage.
	if _, runaway := errors.AsType[*observe.RunawayError](err); runaway && (!a.guarded() || observer.Proven()) {
		a.handle.Logf("%v", err)
		complete, err = !a.guarded(), nil
	}
	observer.Close()
	a.checks = observer.Outcomes(complete && err == nil)
	a.timeToDamage, a.runaways = observer.TimeToDamage(), observer.Runaways()
	if err == nil && !a.failed(a.record.Name) && a.guarded() {
		a.assert(ctx)
	}
	a.record.Checks = a.checks
	return err
}

// experiment says whether the checks had their whole windows.
func (a *arm) experiment(ctx context.Context, o *observe.Observer) (complete bool, err error) {
	canary := len(a.script.Fault) == 0
	if !canary {
		if err := o.AwaitBaseline(ctx); err != nil {
			return false, err
		}
	}
	if a.unhealthy = o.Begin(!canary); len(a.unhealthy) > 0 {
		return false, nil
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
	var notBefore time.Time
	if len(a.script.Remedy) > 0 {
		notBefore = time.Now().Add(a.handle.Duration(relapseWindow))
	}
	err = o.AwaitHold(ctx, func(sinceFault time.Duration) bool {
		return time.Now().After(notBefore) && a.outlastsControl(sinceFault)
	})
	return !o.Proven(), err
}

// outlastsControl says whether the arm has been watched twice as long as the
// damage took to show in the control.
func (a *arm) outlastsControl(sinceFault time.Duration) bool {
	if a.control == nil {
		return true
	}
	select {
	case <-a.control.judged:
		return sinceFault >= 2*a.control.timeToDamage
	default:
		return false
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
		if undamaged != "" && a.missed == "" && len(a.script.Guard) == 0 && maps.Equal(a.params(), a.job.Scenario.ArmParams(a.job.Set, false)) {
			a.missed = fmt.Sprintf("%q was not broken when the remedy began, so the remedy was not tried on it", undamaged)
		}
	}
	if o.Proven() {
		return false, nil
	}
	if err := a.steps(ctx, "remedy", a.script.Remedy); err != nil || o.Proven() {
		return false, err
	}
	err = a.steps(ctx, "exercise", a.script.Exercise)
	unmet, waited := errors.AsType[*observe.UnmetError](err)
	switch {
	case kube.Blocked(err):
		a.harm = "legitimate work was refused: " + err.Error()
	case waited && !unmet.Blind:
		a.harm = "legitimate work did not go through: " + err.Error()
	default:
		return err == nil, err
	}
	return false, nil
}

// fault runs the steps of the fault, and notes the first that did not land.
func (a *arm) fault(ctx context.Context) error {
	if len(a.script.Fault) == 0 {
		return nil
	}
	a.enter("fault")
	var misses []string
	acted := false
	for i, s := range a.script.Fault {
		done := a.do(ctx, "fault", i, s)
		acted = acted || done.acts
		switch {
		case done.excused:
		case kube.Refused(done.err) && a.guarded():
		case kube.Refused(done.err):
			misses = append(misses, done.err.Error())
		case done.err != nil && len(misses) > 0:
			// What follows a fault that missed may well fail, and proves nothing.
			a.missed = misses[0]
			return context.Cause(ctx)
		case done.err != nil:
			return done.err
		case done.acts && len(done.changed) == 0:
			misses = append(misses, fmt.Sprintf("%s %s", done.name, cmp.Or(done.idle, "selected nothing, or changed nothing")))
		}
	}
	if !acted {
		misses = append(misses, "none of its steps changes anything")
	}
	if len(misses) > 0 {
		a.missed = misses[0]
	}
	return nil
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
