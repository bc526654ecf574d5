package step

import (
	"context"

	"github.com/relapse/relapse/internal/experiment/observe"
)

// Report is what a step has said of its effect, beside what Do returns.
type Report struct {
	// Unmatched names what it looked for and did not find.
	Unmatched string
	// Hits are its faults that stay in force after it.
	Hits []Hit
	// Output is what its command has printed, if the step has an id.
	Output *observe.Output
}

// Hit tells whether a fault that stays in force has had an effect.
type Hit struct {
	// Name reads "the stopped webhook labels".
	Name string
	// Happened is asked when the arm's checks have ended.
	Happened func(context.Context) (bool, error)
	// Required says that the fault did not land without a hit. Otherwise that holds
	// only where the scenario has no control arm, since a guard may rightly leave
	// the fault nothing to hit.
	Required bool
	// Holding, if set, says that the fault keeps something back that it will let go
	// by itself. The guarded arm is watched until after that.
	Holding func() bool
}

// SelectedNothing says that the running step found nothing to act on. In an
// exercise, that makes the result inconclusive.
func (a *Arm) SelectedNothing(what string) {
	a.Logf("there is no %s", what)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.report.Unmatched = what
}

// AwaitHit says that the running step has left a fault in force.
func (a *Arm) AwaitHit(hit Hit) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.report.Hits = append(a.report.Hits, hit)
}

// TakeReport returns what has been said since the last call.
func TakeReport(a *Arm) (report Report) {
	a.mu.Lock()
	defer a.mu.Unlock()
	report, a.report = a.report, Report{}
	return report
}
