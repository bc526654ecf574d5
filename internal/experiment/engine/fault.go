package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/kube"
)

// fault runs the steps of the fault, and notes the first that did not land.
func (a *arm) fault(ctx context.Context) error {
	if len(a.script.Fault) == 0 {
		return nil
	}
	a.enter("fault")
	// With neither a guard nor a control, nothing shows that a denial is the cure at work.
	mayBeDenied := a.guarded() && (len(a.script.Guard) > 0 || !a.job.Scenario.Control.None)
	acted := false
	for i, s := range a.script.Fault {
		done := a.do(ctx, "fault", i, s)
		acted, a.inForce = acted || done.acts, append(a.inForce, done.Hits...)
		switch {
		case done.excused:
		case kube.Refused(done.err) && mayBeDenied:
		case kube.Refused(done.err):
			a.miss(done.err.Error())
		case done.err != nil && a.missed != "":
			// What follows a fault that missed may well fail, and proves nothing.
			return context.Cause(ctx)
		case kube.Blocked(done.err):
			return fmt.Errorf("%w; that is no denial, since %s", done.err, kube.RefusalOf(done.err))
		case done.err != nil:
			return done.err
		case done.acts && len(done.changed) == 0:
			a.miss(fmt.Sprintf("%s %s", done.name, cmp.Or(done.idle, "selected nothing, or changed nothing")))
		}
	}
	if !acted {
		a.miss("none of its steps changes anything")
	}
	return nil
}

func (a *arm) miss(how string) { a.missed = cmp.Or(a.missed, how) }

// awaitRequired keeps those hits of a step outside the fault that are needed wherever it stands.
func (a *arm) awaitRequired(hits []step.Hit) {
	a.inForce = append(a.inForce, slices.DeleteFunc(hits, func(hit step.Hit) bool { return !hit.Required })...)
}

// confirmHits asks the faults that stayed in force whether they hit anything.
func (a *arm) confirmHits(ctx context.Context) error {
	for _, hit := range a.inForce {
		if !hit.Required && !a.job.Scenario.Control.None {
			continue
		}
		happened, err := hit.Happened(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", hit.Name, err)
		} else if !happened {
			a.miss(hit.Name + " hit nothing")
		}
	}
	return nil
}
