// Package judge decides checks from the history of what an arm observed.
//
// It does no I/O and reads no clock: the same history always gives the same
// answer. A running arm feeds it one entry at a time, and Replay a saved file.
package judge

import (
	"context"
	"slices"
	"time"

	"github.com/relapse/relapse/reports"
)

// Judge holds the state of every rule after the entries so far.
type Judge struct {
	plan   Plan
	clock  clock
	views  []*view
	checks []check
	last   time.Time

	faultBegan, stepsEnded *moment
}

// check decides one rule.
type check interface {
	// apply takes an entry that concerns the rule. The views already show it.
	apply(ctx context.Context, u update)
	// status is how the check would end now, if the last step ended at stepsEnded.
	status(now, stepsEnded time.Duration) Status
	progress() Progress
}

// update is an entry, with what the Judge has worked out from it.
type update struct {
	Entry
	now moment
	// view is the entry's source, if it has one, and changes is what happened to it.
	view    *view
	changes []Change
	// stepsEnded is nil until they have.
	stepsEnded *moment
}

// Progress is what a report plots of a check.
type Progress struct {
	Evaluations int
	// Quantity names what Value counts, if anything.
	Quantity string
	Value    int
	// WantsTick says that the answer can change with no write.
	WantsTick bool
}

// New returns a judge that has seen nothing yet.
func New(plan Plan) *Judge {
	j := &Judge{plan: plan, clock: clock{lastBeat: plan.Began}, last: plan.Began}
	for _, source := range plan.Sources {
		j.views = append(j.views, newView(source))
	}
	for _, rule := range plan.Rules {
		j.checks = append(j.checks, newCheck(rule, j.viewsOf(rule)))
	}
	return j
}

func (j *Judge) viewsOf(rule Rule) []*view {
	views := make([]*view, len(rule.Sources))
	for i, source := range rule.Sources {
		views[i] = j.views[source]
	}
	return views
}

func newCheck(rule Rule, views []*view) check {
	switch {
	case rule.Kind == Always && len(views) > 1:
		return &alwaysAcross{rule: rule, views: views}
	case rule.Kind == Always:
		return &always{predicateState: newPredicateState(rule, views)}
	case rule.Kind == Eventually:
		return &eventually{predicateState: newPredicateState(rule, views)}
	case rule.Kind == Preserved:
		return &preserved{rule: rule, of: views[0]}
	case rule.Kind == Settles:
		return &settles{rule: rule, of: views[0]}
	}
	return &dryRun{answer: blind("the arm ended before its dry run")}
}

// Apply takes the next entry of the history. ctx only serves to stop a long
// evaluation, which makes its check blind.
func (j *Judge) Apply(ctx context.Context, e Entry) {
	j.last = e.At
	u := update{Entry: e, now: moment{e.At, j.clock.at(e.At)}}
	switch e.Event {
	case Heartbeat:
		j.clock.beat(e.At)
		return
	case FaultBegan:
		j.faultBegan = new(u.now)
	case StepsEnded:
		j.stepsEnded = new(u.now)
	case Listed, Written, Deleted, Gap, Unreadable:
		u.view = j.views[e.Source]
		u.changes = u.view.apply(e)
	case CaughtUp:
		u.view = j.views[e.Source]
		u.view.catchUp(e, u.now, j.views)
	}
	u.stepsEnded = j.stepsEnded
	for i, rule := range j.plan.Rules {
		if (u.view == nil || slices.Contains(rule.Sources, e.Source)) && (e.Event != Answered || e.Rule == i) {
			j.checks[i].apply(ctx, u)
		}
	}
}

// Watched returns the watched time at a wall time, which is no earlier than the last entry.
func (j *Judge) Watched(wall time.Time) time.Duration { return j.clock.at(wall) }

// Status says how a rule would end at a watched time.
func (j *Judge) Status(rule int, now time.Duration) Status {
	// Until a window has opened, none may look as if it were over.
	stepsEnded := now + 1
	if j.stepsEnded != nil {
		stepsEnded = j.stepsEnded.watched
	}
	s, r := j.checks[rule].status(now, stepsEnded), j.plan.Rules[rule]
	for _, source := range r.Sources {
		if err := j.views[source].unreadable; err != nil && !s.Final {
			return blind(err.Error()).until(stepsEnded + r.Window())
		}
	}
	return s
}

// Final says how each rule stands after the last entry, by its name.
func (j *Judge) Final() map[string]reports.State {
	states := map[string]reports.State{}
	for i, rule := range j.plan.Rules {
		states[rule.Name] = j.Status(i, j.Watched(j.last)).State
	}
	return states
}

// Progress returns the counts of a rule.
func (j *Judge) Progress(rule int) Progress { return j.checks[rule].progress() }

// Objects returns what a source holds now. The caller must not change it.
func (j *Judge) Objects(source int) []any { return j.views[source].objects }

// NeverHeld names the sources of a rule that have never held an object: those
// that its CEL ranges over, which make it true whatever it claims, and the rest.
func (j *Judge) NeverHeld(rule int) (ranged, counted []string) {
	r := j.plan.Rules[rule]
	if r.Kind != Always && r.Kind != Eventually {
		return nil, nil
	}
	for i, v := range j.viewsOf(r) {
		switch {
		case v.everHeld:
		case !r.MayBeEmpty && r.Expression.rangesOver(i):
			ranged = append(ranged, v.Name)
		default:
			counted = append(counted, v.Name)
		}
	}
	// A check that allows for an empty selection, and has objects in another, has seen something.
	if r.MayBeEmpty && len(counted) < len(r.Sources) {
		return nil, nil
	}
	return ranged, counted
}
