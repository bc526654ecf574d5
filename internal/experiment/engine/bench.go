package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/reports"
)

// Bench is a world with its components at work, kept open for a caller who plays
// steps in it one by one.
type Bench struct {
	arm   *arm
	ctx   context.Context
	close func() error
}

// OpenBench provisions the guarded arm of a job, and plays none of its script. Close it.
func (e *Engine) OpenBench(ctx context.Context, job Job) (*Bench, error) {
	a := e.newArm(job, reports.Guarded)
	opened, closing, closed := make(chan context.Context), make(chan struct{}), make(chan struct{})
	a.lend = func(ctx context.Context) error {
		a.enter("open")
		opened <- ctx
		<-closing
		return nil
	}
	a.stay = func(context.Context) error { return nil } // nothing was judged, so there is no failure to dump
	go func() {
		defer close(closed)
		a.run(ctx)
	}()
	result := func() error {
		<-closed
		return e.Redacted(errors.Join(a.err, e.RedactFiles(reports.Result{Arms: []reports.Arm{a.record}})))
	}
	select {
	case ctx := <-opened:
		return &Bench{a, ctx, func() error { close(closing); return result() }}, nil
	case <-closed:
		return nil, result()
	}
}

// Context ends, with a cause, if the world fails.
func (b *Bench) Context() context.Context { return b.ctx }

// Arm returns what steps are handed.
func (b *Bench) Arm() *step.Arm { return b.arm.handle }

// Bind fills the bench's values into a variation of its scenario.
func (b *Bench) Bind(s *scenario.Scenario) (*scenario.Script, error) {
	return s.Bind(b.arm.params(), b.arm.place, true)
}

// ErrSelectedNothing says that a step found nothing to act on.
var ErrSelectedNothing = errors.New("selected nothing")

// Do plays one step, and returns the faults that it has left in force.
func (b *Bench) Do(phase string, index int, s scenario.Step) ([]step.Hit, error) {
	done := b.arm.do(b.ctx, phase, index, s)
	switch {
	case b.ctx.Err() != nil:
		return nil, context.Cause(b.ctx)
	case done.excused:
		return done.Hits, nil
	case done.err == nil && done.acts && done.Unmatched != "" && len(done.changed) == 0:
		return nil, fmt.Errorf("%s %w: there is no %s", done.name, ErrSelectedNothing, done.Unmatched)
	}
	return done.Hits, done.err
}

// Close takes the world down.
func (b *Bench) Close() error { return b.close() }
