package observe

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
)

// tick is how often windows, and expressions that read the time, are looked at.
// Writes are judged as they arrive.
const tick = 25 * time.Millisecond

// Observer judges the checks of one arm.
type Observer struct {
	arm *step.Arm
	// ctx ends, with a cause, when observing fails or the cap is passed.
	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	// changed wakes await.
	changed chan struct{}

	mu         sync.Mutex
	feeds      []*feed
	checks     []*tracked
	maxObjects int
	// faultAt and stepsEnded are zero until then.
	faultAt, stepsEnded time.Time
	// silent observers serve a step, and add nothing to the timeline.
	silent bool
}

// RunawayError says that a selection grew past the cap.
type RunawayError struct {
	Selection Selection
	Cap       int
}

func (e *RunawayError) Error() string {
	return fmt.Sprintf("stopped a runaway at more than %d new %s; maxObjects sets this cap", e.Cap, e.Selection.plural())
}

// Observe starts to watch what the checks select. A selection may grow by
// maxObjects once the fault has begun.
func Observe(ctx context.Context, arm *step.Arm, expect, keep []Check, maxObjects int) (*Observer, error) {
	return observe(ctx, &Observer{arm: arm, maxObjects: maxObjects}, expect, keep)
}

func observe(ctx context.Context, o *Observer, expect, keep []Check) (*Observer, error) {
	o.changed = make(chan struct{}, 1)
	o.ctx, o.stop = context.WithCancelCause(ctx)
	for i, check := range slices.Concat(expect, keep) {
		t := &tracked{Check: check, keep: i >= len(expect)}
		var views []*view
		for _, selection := range check.Selections() {
			f, err := o.feedOf(selection)
			if err != nil {
				o.stop(nil)
				return nil, err
			}
			t.feeds, views = append(t.feeds, f), append(views, f.view)
		}
		t.judge = o.judgeOf(check.Claim, views)
		o.checks = append(o.checks, t)
	}
	o.locked(func() { o.deliver(nil, nil) })
	for _, f := range o.feeds {
		o.running.Go(func() {
			if err := o.follow(o.ctx, f); err != nil {
				o.stop(err)
			}
		})
	}
	o.running.Go(o.keepTime)
	return o, nil
}

func (o *Observer) feedOf(s Selection) (*feed, error) {
	if i := slices.IndexFunc(o.feeds, func(f *feed) bool { return f.Selection == s }); i >= 0 {
		return o.feeds[i], nil
	}
	items, version, err := s.read(o.ctx, o.arm)
	if err != nil {
		return nil, err
	}
	f := &feed{view: newView(s, items), version: version}
	o.feeds = append(o.feeds, f)
	return f, nil
}

func (o *Observer) judgeOf(c Claim, views []*view) judge {
	length := func(d, fallback world.Duration) time.Duration { return o.arm.Duration(d.Or(fallback)) }
	switch {
	case c.Always != nil:
		return &alwaysJudge{truth: newTruth(&c.Always.Predicate, views), linger: length(c.Always.For, defaultFor), reread: o.reread}
	case c.Eventually != nil:
		return &eventuallyJudge{truth: newTruth(&c.Eventually.Predicate, views), within: length(c.Eventually.Within, defaultWithin), linger: length(c.Eventually.For, "")}
	case c.Preserved != nil:
		return &preservedJudge{of: views[0], program: c.Preserved.program, linger: length(c.Preserved.For, defaultFor)}
	case c.Settles != nil:
		return &settlesJudge{of: views[0], program: c.Settles.program, within: length(c.Settles.Within, defaultWithin), quiet: length(c.Settles.For, defaultFor)}
	}
	return &dryRunJudge{answer: blind("the arm ended before its dry run")}
}

func (o *Observer) reread(views []*view) []*view {
	fresh := make([]*view, len(views))
	for i, v := range views {
		items, _, err := v.read(o.ctx, o.arm)
		if err != nil {
			o.stop(err)
			return nil
		}
		fresh[i] = newView(v.Selection, items)
	}
	return fresh
}

// Context ends when the world can no longer be observed, or a runaway passes
// the cap. Steps run in it.
func (o *Observer) Context() context.Context { return o.ctx }

// Close stops watching.
func (o *Observer) Close() {
	o.stop(nil)
	o.running.Wait()
}

func (o *Observer) locked(do func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	do()
}

func (o *Observer) keepTime() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-o.ctx.Done():
			return
		case <-ticker.C:
			o.locked(func() { o.deliver(nil, nil) })
		}
	}
}

// deliver hands changes to the judges; without a feed, only the time. The
// caller holds the lock.
func (o *Observer) deliver(f *feed, changes []change) {
	if f != nil && len(changes) == 0 {
		return
	}
	now := time.Now()
	var source *view
	if f != nil {
		source = f.view
	}
	for _, t := range o.checks {
		if f == nil || slices.Contains(t.feeds, f) {
			t.judge.observe(now, source, changes)
			o.track(t, now)
		}
	}
	if f != nil && o.maxObjects > 0 && !o.faultAt.IsZero() && len(f.keys)-f.initial > o.maxObjects {
		o.stop(&RunawayError{f.Selection, o.maxObjects})
	}
	o.wake()
}

// wake has await look again.
func (o *Observer) wake() {
	select {
	case o.changed <- struct{}{}:
	default:
	}
}

// await returns once done, which is called under the lock, says so.
func (o *Observer) await(ctx context.Context, done func(now time.Time) bool) error {
	for {
		if o.ctx.Err() != nil {
			return context.Cause(o.ctx)
		}
		var is bool
		if o.locked(func() { is = done(time.Now()) }); is {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-o.ctx.Done():
		case <-o.changed:
		}
	}
}

// sync brings every judge up to date with a fresh read.
func (o *Observer) sync(ctx context.Context) error {
	for _, f := range o.feeds {
		if err := o.catchUp(ctx, f); err != nil {
			return err
		}
	}
	o.locked(func() {
		now := time.Now()
		for _, t := range o.checks {
			if j, ok := t.judge.(*eventuallyJudge); ok {
				j.catchUp(now)
				o.track(t, now)
			}
		}
	})
	return nil
}
