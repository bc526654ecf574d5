package observe

import (
	"context"
	"slices"
	"time"

	"github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/reports"
)

// AwaitBaseline gives each eventually check of expect its time to come true.
func (o *Observer) AwaitBaseline(ctx context.Context) error {
	var start time.Duration
	waited := func(now time.Duration) bool {
		return !slices.ContainsFunc(o.checks, func(t *tracked) bool {
			return t.rule.Baseline && o.status(t, now).State != reports.StateHeld && now < start+t.rule.Within
		})
	}
	var already bool
	if o.locked(func() { start = o.now(); already = waited(start) }); already {
		return nil
	}
	return o.confirm(ctx, waited)
}

// confirm waits until done is true, and still is after a fresh read.
func (o *Observer) confirm(ctx context.Context, done func(now time.Duration) bool) error {
	for {
		// The read vouches only for the time before it.
		var asked time.Duration
		if err := o.await(ctx, func(now time.Duration) bool { asked = now; return done(now) }); err != nil {
			return err
		}
		if err := o.catchUp(ctx, o.feeds); err != nil {
			return err
		}
		var is bool
		if o.locked(func() { is = done(asked) }); is {
			return nil
		}
	}
}

// Begin marks the start of the fault, or of a canary's exercise. It returns the
// checks that are broken already, among those for which judgedEarly is true.
func (o *Observer) Begin(ctx context.Context, judgedEarly func(c Check, keep bool) bool) (unhealthy []reports.Check, err error) {
	// A check over several selections needs a read of each to learn whether they
	// share resource versions, and another to be judged as of this moment.
	var across []*feed
	for _, t := range o.checks {
		if t.Always != nil && len(t.feeds) > 1 {
			across = append(across, t.feeds...)
		}
	}
	if err := o.catchUp(ctx, across); err != nil {
		return nil, err
	}
	o.record(judge.Entry{Event: judge.FaultBegan})
	if err := o.catchUp(ctx, across); err != nil {
		return nil, err
	}
	o.locked(func() {
		for _, t := range o.checks {
			if s := o.status(t, o.now()); s.State == reports.StateBroken && !t.awaited() && judgedEarly(t.Check, t.keep) {
				t.early = new(s.Fixed())
				unhealthy = append(unhealthy, o.outcome(t, true).Check)
			}
		}
	})
	return unhealthy, nil
}

// AwaitDamage waits until every eventually check of expect is false, for as
// long as the longest of them allows, and names one that was not. Where there is
// none, the other checks' violations or the end of their windows end the wait.
func (o *Observer) AwaitDamage(ctx context.Context) (undamaged string, err error) {
	var start time.Duration
	o.locked(func() { start = o.now() })
	curable := slices.ContainsFunc(o.checks, func(t *tracked) bool { return !t.keep && t.Eventually != nil })
	err = o.await(ctx, func(now time.Duration) bool {
		undamaged = ""
		over := true
		for _, t := range o.checks {
			if t.keep || curable && t.Eventually == nil || t.DryRuns() {
				continue
			}
			if o.status(t, now).State != reports.StateBroken {
				undamaged = t.Name
			}
			over = over && now >= start+t.rule.Window()
		}
		return undamaged == "" || over || o.proven(now)
	})
	if !curable {
		return "", err
	}
	return undamaged, err
}

// WaitFullWindow is for an arm with no control to say how long damage takes: each
// expect check that has not broken yet is watched to the end of its window.
func (o *Observer) WaitFullWindow() {
	o.locked(func() {
		for _, t := range o.checks {
			t.fullWindow = !t.keep && t.transitions == 0 && !t.awaited()
		}
	})
}

// Proven says whether damage has been seen that is beyond mending. A dry run does
// not count: the arm goes on, to show what comes of it.
func (o *Observer) Proven() (is bool) {
	o.locked(func() { is = o.proven(o.now()) })
	return is
}

func (o *Observer) proven(now time.Duration) bool {
	return slices.ContainsFunc(o.checks, func(t *tracked) bool { return !t.DryRuns() && o.status(t, now).Final })
}

// StepsEnded opens the windows and makes the dry runs.
func (o *Observer) StepsEnded(ctx context.Context) error {
	o.record(judge.Entry{Event: judge.StepsEnded})
	for _, t := range o.checks {
		if !t.DryRuns() {
			continue
		}
		answers, err := t.dryRun(ctx, o.scope)
		if err != nil {
			return err
		}
		for _, a := range answers {
			o.record(judge.Entry{Event: judge.Answered, Rule: t.index, State: a.state, Text: a.what, Detail: a.detail})
		}
	}
	return nil
}

// AwaitBreak watches a control arm, until each check is broken for good or its
// window is over.
func (o *Observer) AwaitBreak(ctx context.Context) error {
	return o.confirm(ctx, func(now time.Duration) bool {
		return !slices.ContainsFunc(o.checks, func(t *tracked) bool {
			s := o.status(t, now)
			return !s.Final && now < s.Window
		})
	})
}

// Hold says how long a guarded arm is to be watched, beyond its checks' own windows.
type Hold struct {
	// Enough, if set, must be true as well. It is given watched time.
	Enough func(sinceFault, sinceSteps time.Duration) bool
	// Busy, if set, says that a fault has yet to finish. Each check is watched for
	// its `for` after that.
	Busy func() bool
	// AwaitObjects, if set, names the checks that get their whole window for a
	// first object to appear, as long as they range over none.
	AwaitObjects func(c Check, keep bool) bool
}

// AwaitHold watches a guarded arm, until a check is broken for good or all are due.
func (o *Observer) AwaitHold(ctx context.Context, hold Hold) error {
	var start time.Duration
	var busyAt *time.Duration
	o.locked(func() { start = o.now() })
	return o.confirm(ctx, func(now time.Duration) bool {
		if o.proven(now) {
			return true
		}
		if hold.Busy != nil && hold.Busy() {
			busyAt = new(o.now())
		}
		return (hold.Enough == nil || hold.Enough(now-o.faultWatched, now-start)) && !slices.ContainsFunc(o.checks, func(t *tracked) bool {
			s := o.status(t, now)
			empty, _ := o.judge.NeverHeld(t.index)
			waits := t.fullWindow || len(empty) > 0 && hold.AwaitObjects != nil && hold.AwaitObjects(t.Check, t.keep)
			return now < s.Due || waits && now < s.Window || busyAt != nil && now < *busyAt+max(t.rule.For, o.scope.Timing.Of(defaultFor))
		})
	})
}

// TimeToDamage is how long after the start of the fault the last of the broken
// checks broke.
func (o *Observer) TimeToDamage() (longest time.Duration) {
	o.locked(func() {
		for _, t := range o.checks {
			if !t.brokenAt.IsZero() && !t.DryRuns() {
				longest = max(longest, t.brokenAt.Sub(o.faultAt))
			}
		}
	})
	return longest
}

// Runaways lists the Kubernetes selections that a broken check counts, and that
// have gained more than one object since the fault.
func (o *Observer) Runaways() (growing []Selection) {
	o.locked(func() {
		for _, t := range o.checks {
			counts := t.Settles != nil || t.rule.Expression != nil && t.rule.Expression.All
			if !counts || o.status(t, o.now()).State != reports.StateBroken {
				continue
			}
			if f := t.feeds[0]; f.watched() && o.growth(f) > 1 && !slices.ContainsFunc(growing, f.Equal) {
				growing = append(growing, f.Selection)
			}
		}
	})
	return growing
}
