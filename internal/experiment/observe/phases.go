package observe

import (
	"context"
	"slices"
	"time"

	"github.com/relapse/relapse/reports"
)

// AwaitBaseline gives each eventually check of expect its time to come true.
func (o *Observer) AwaitBaseline(ctx context.Context) error {
	start := time.Now()
	waited := func(now time.Time) bool {
		return !slices.ContainsFunc(o.checks, func(t *tracked) bool {
			s := t.judge.standing(start)
			return !t.keep && t.Eventually != nil && s.state != reports.StateHeld && now.Before(s.window)
		})
	}
	var fresh bool
	if o.locked(func() { fresh = waited(start) }); fresh {
		return nil
	}
	return o.confirm(ctx, waited)
}

// confirm waits until done is true, and still is after a fresh read.
func (o *Observer) confirm(ctx context.Context, done func(now time.Time) bool) error {
	for {
		if err := o.await(ctx, func(now time.Time) bool { return done(now) || len(o.lapsed(now)) > 0 }); err != nil {
			return err
		}
		// The read vouches only for the time before it.
		asked := time.Now()
		if err := o.sync(ctx); err != nil {
			return err
		}
		var is bool
		o.locked(func() {
			for _, t := range o.lapsed(asked) {
				s := o.standing(t)
				s.final = s.state == reports.StateBroken
				t.fixed = &s
			}
			is = done(asked)
		})
		if is {
			return nil
		}
	}
}

// lapsed lists the checks that are out of time and not yet told so.
func (o *Observer) lapsed(now time.Time) []*tracked {
	var lapsed []*tracked
	for _, t := range o.checks {
		if s := o.standing(t); !o.stepsEnded.IsZero() && t.fixed == nil && s.expires && s.state != reports.StateHeld && !now.Before(s.window) {
			lapsed = append(lapsed, t)
		}
	}
	return lapsed
}

// Begin marks the start of the fault, or of a canary's exercise. With a fault,
// it returns the expect checks that are broken already.
func (o *Observer) Begin(fault bool) (unhealthy []reports.Check) {
	o.locked(func() {
		now := time.Now()
		o.faultAt = now
		for _, f := range o.feeds {
			f.initial = len(f.keys)
		}
		for _, t := range o.checks {
			t.judge.begin(now)
			t.canary = !fault
			o.track(t, now)
			if !fault || t.keep || t.DryRuns() {
				continue
			}
			s := o.standing(t)
			if s.state == reports.StateBroken {
				s.final, t.early = true, true
				t.fixed = &s
				unhealthy = append(unhealthy, o.outcome(t, true))
			} else if j, ok := t.judge.(*eventuallyJudge); ok && j.err() != nil {
				t.unseen = "before the fault, " + s.what
			}
		}
	})
	return unhealthy
}

// AwaitDamage waits until every eventually check of expect is false, for as
// long as the longest of them allows, and names one that was not. Where there is
// none, the other checks' violations or the end of their windows end the wait.
func (o *Observer) AwaitDamage(ctx context.Context) (undamaged string, err error) {
	start := time.Now()
	curable := slices.ContainsFunc(o.checks, func(t *tracked) bool { return !t.keep && t.Eventually != nil })
	err = o.await(ctx, func(now time.Time) bool {
		undamaged = ""
		over := true
		for _, t := range o.checks {
			if t.keep || curable && t.Eventually == nil || t.DryRuns() {
				continue
			}
			s := t.judge.standing(start)
			if s.state != reports.StateBroken {
				undamaged = t.Name
			}
			over = over && !now.Before(s.window)
		}
		return undamaged == "" || over || o.proven()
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
			t.outwait = !t.keep && t.transitions == 0
		}
	})
}

// Proven says whether damage has been seen that is beyond mending. A dry run does
// not count: the arm goes on, to show what comes of it.
func (o *Observer) Proven() (is bool) {
	o.locked(func() { is = o.proven() })
	return is
}

func (o *Observer) proven() bool {
	return slices.ContainsFunc(o.checks, func(t *tracked) bool { return !t.DryRuns() && o.standing(t).final })
}

// StepsEnded opens the windows and makes the dry runs.
func (o *Observer) StepsEnded(ctx context.Context) error {
	o.locked(func() { o.stepsEnded = time.Now() })
	for _, t := range o.checks {
		if !t.DryRuns() {
			continue
		}
		answer, err := t.dryRun(ctx, o.arm)
		if err != nil {
			return err
		}
		o.locked(func() {
			t.judge = &answer
			o.track(t, time.Now())
		})
	}
	return nil
}

// AwaitBreak watches a control arm, until each check is broken for good or its
// window is over.
func (o *Observer) AwaitBreak(ctx context.Context) error {
	return o.confirm(ctx, func(now time.Time) bool {
		return !slices.ContainsFunc(o.checks, func(t *tracked) bool {
			s := o.standing(t)
			return !s.final && now.Before(s.window)
		})
	})
}

// AwaitHold watches a guarded arm, until a check is broken for good, or else
// all are due and long says that the arm has been watched long enough.
func (o *Observer) AwaitHold(ctx context.Context, long func(sinceFault time.Duration) bool) error {
	return o.confirm(ctx, func(now time.Time) bool {
		return o.proven() || long(now.Sub(o.faultAt)) && !slices.ContainsFunc(o.checks, func(t *tracked) bool {
			s := o.standing(t)
			return now.Before(s.due) || t.outwait && now.Before(s.window)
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
			counts := t.Always != nil && t.Always.All != "" || t.Eventually != nil && t.Eventually.All != "" || t.Settles != nil
			if !counts || o.standing(t).state != reports.StateBroken {
				continue
			}
			if f := t.feeds[0]; f.Azure == "" && len(f.keys)-f.initial > 1 && !slices.Contains(growing, f.Selection) {
				growing = append(growing, f.Selection)
			}
		}
	})
	return growing
}
