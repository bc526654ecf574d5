package observe

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// tick is how often windows, and expressions that read the time, are looked at.
// Writes are judged as they arrive.
const tick = 25 * time.Millisecond

// Options says what to observe.
type Options struct {
	Expect, Keep []Check
	// Canary says that there is no fault, and so no baseline before it.
	Canary bool
	// MaxObjects, if set, is how much a selection may grow once the fault has begun.
	MaxObjects int
	// Event, if set, adds to the arm's timeline, whose zero is Began.
	Event func(reports.EventKind, string)
	Began time.Time
	// History, if set, receives all that is observed, for judge.Replay.
	History io.Writer
}

// Observer judges the checks of one arm.
type Observer struct {
	scope   world.Scope
	options Options
	// ctx ends, with a cause, when observing fails or the cap is passed.
	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	feeds   []*feed
	history *historyWriter

	// mu guards what follows, and the fields of feeds and checks. No I/O happens under it.
	mu     sync.Mutex
	judge  *judge.Judge
	checks []*tracked
	// changed is closed, and replaced, after each entry and tick.
	changed chan struct{}
	// faultAt is zero until the fault has begun.
	faultAt      time.Time
	faultWatched time.Duration
	stepsEnded   bool
}

// RunawayError says that a selection grew past the cap.
type RunawayError struct {
	Selection Selection
	Cap       int
}

func (e *RunawayError) Error() string {
	return fmt.Sprintf("stopped a runaway at more than %d new %s; maxObjects sets this cap", e.Cap, e.Selection.Plural())
}

// Start starts to watch what the checks select.
func Start(ctx context.Context, scope world.Scope, options Options) (*Observer, error) {
	o := &Observer{scope: scope, options: options, changed: make(chan struct{})}
	o.ctx, o.stop = context.WithCancelCause(ctx)
	plan := o.plan()
	o.judge, o.history = judge.New(plan), startHistory(options.History, plan)
	for _, f := range o.feeds {
		if err := o.list(o.ctx, f); err != nil {
			o.Close()
			return nil, err
		}
	}
	o.record(judge.Entry{Event: judge.Heartbeat}, judge.Entry{Event: judge.Tick})
	o.run(o.keepTime)
	o.run(o.heartbeat)
	o.run(o.readOnDemand)
	for _, f := range o.feeds {
		o.run(func(ctx context.Context) error { return o.follow(ctx, f) })
	}
	return o, nil
}

// plan gives each distinct selection a feed.
func (o *Observer) plan() judge.Plan {
	plan := judge.Plan{Began: time.Now()}
	for i, check := range slices.Concat(o.options.Expect, o.options.Keep) {
		t := &tracked{Check: check, index: i, keep: i >= len(o.options.Expect), rule: check.rule(o.scope.Timing)}
		t.rule.Name, t.rule.Baseline = check.Name, t.rule.Baseline && !t.keep && !o.options.Canary
		for _, s := range check.Selections() {
			source := slices.IndexFunc(o.feeds, func(f *feed) bool { return f.Equal(s) })
			if source < 0 {
				source = len(o.feeds)
				o.feeds = append(o.feeds, &feed{Selection: s, source: source})
				plan.Sources = append(plan.Sources, judge.Source{Name: s.String(), Noun: s.noun(), Plural: s.Plural(), Measured: s.PromQL != ""})
			}
			t.feeds, t.rule.Sources = append(t.feeds, o.feeds[source]), append(t.rule.Sources, source)
		}
		o.checks, plan.Rules = append(o.checks, t), append(plan.Rules, t.rule)
	}
	return plan
}

// run does work in the background. Its error ends the observer.
func (o *Observer) run(work func(context.Context) error) {
	o.running.Go(func() {
		if err := work(o.ctx); err != nil {
			o.stop(err)
		}
	})
}

// Context ends when the world can no longer be observed, or a runaway passes
// the cap. Steps run in it.
func (o *Observer) Context() context.Context { return o.ctx }

// Close stops watching, and writes the rest of the history.
func (o *Observer) Close() {
	o.stop(nil)
	o.running.Wait()
	o.history.close()
}

func (o *Observer) locked(do func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	do()
}

// now is the watched time. The caller holds the lock.
func (o *Observer) now() time.Duration { return o.judge.Watched(time.Now()) }

// record adds entries to the history, and has the judge look at them.
func (o *Observer) record(entries ...judge.Entry) {
	var events []reports.Event
	o.locked(func() {
		for _, e := range entries {
			e.At = time.Now()
			if e.Event == judge.FaultBegan {
				o.faultAt, o.faultWatched = e.At, o.judge.Watched(e.At)
			}
			o.stepsEnded = o.stepsEnded || e.Event == judge.StepsEnded
			o.judge.Apply(o.ctx, e)
			o.history.add(e)
			events = append(events, o.track(e.At)...)
		}
		o.stopRunaway()
		o.wake()
	})
	for _, event := range events {
		o.options.Event(event.Kind, event.Text)
	}
}

func (o *Observer) stopRunaway() {
	for _, f := range o.feeds {
		if o.faultAt.IsZero() {
			f.initial = len(o.judge.Objects(f.source))
		} else if o.options.MaxObjects > 0 && o.growth(f) > o.options.MaxObjects && f.canRunAway() {
			o.stop(&RunawayError{f.Selection, o.options.MaxObjects})
		}
	}
}

// growth is how many objects a feed has gained since the fault began.
func (o *Observer) growth(f *feed) int { return len(o.judge.Objects(f.source)) - f.initial }

// wake has every await look again. The caller holds the lock.
func (o *Observer) wake() {
	close(o.changed)
	o.changed = make(chan struct{})
}

// await returns once done, which is called under the lock, says so.
func (o *Observer) await(ctx context.Context, done func(now time.Duration) bool) error {
	for {
		if o.ctx.Err() != nil {
			return context.Cause(o.ctx)
		}
		var is bool
		var changed <-chan struct{}
		if o.locked(func() { is, changed = done(o.now()), o.changed }); is {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-o.ctx.Done():
		case <-changed:
		}
	}
}

// sleep says whether the time passed before ctx ended.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
