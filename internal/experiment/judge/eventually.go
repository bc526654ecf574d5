package judge

import (
	"context"
	"time"

	"github.com/relapse/relapse/reports"
)

// An evaluation that costs more than cheap is followed by a rest, of about ten
// times what it took. Writes in between are judged together, which keeps a large
// selection affordable.
const (
	cheap       = 2_000
	restPerCost = 5 * time.Microsecond
	longestRest = time.Second
)

// eventually cares only for the present state.
type eventually struct {
	*predicateState

	isTrue bool
	// since is when isTrue last changed, or a gap ended.
	since     moment
	restUntil time.Time
	// badBaseline is a CEL error from before the fault.
	badBaseline error
	// lapsed is set once a read from after the window has shown it not to be true.
	lapsed *Status
}

func (c *eventually) apply(ctx context.Context, u update) {
	if c.lapsed != nil {
		return
	}
	c.note(u)
	if c.stale() && (!u.At.Before(c.restUntil) || u.Event == CaughtUp || u.Event == FaultBegan) {
		if cost := c.evaluate(ctx, u.At); cost > cheap {
			c.restUntil = u.At.Add(min(time.Duration(cost)*restPerCost, longestRest))
		}
		if is := c.present().State == reports.StateHeld; is != c.isTrue {
			c.isTrue, c.since = is, u.now
		}
	}
	switch {
	case u.Event == FaultBegan && c.rule.Baseline:
		c.badBaseline = c.err()
	case u.Event == Gap && c.isTrue && c.rule.For > 0:
		// It may have been false meanwhile, so `for` starts again.
		c.since = u.now
	case u.Event == CaughtUp && !c.isTrue && u.stepsEnded != nil && freshSince(c.views, c.since.wall, u.stepsEnded.watched+c.rule.Within):
		c.lapsed = new(c.present().Fixed())
	}
}

func (c *eventually) present() Status { return c.state(c.isFalse(), c.err()) }

func (c *eventually) status(now, stepsEnded time.Duration) Status {
	window := stepsEnded + c.rule.Within
	if c.lapsed != nil {
		return c.lapsed.until(window)
	}
	s := c.present().until(window)
	if !c.isTrue {
		s.WantsRead = now >= window
		return s
	}
	if c.badBaseline != nil {
		s = blind("before the fault, " + c.badBaseline.Error()).until(window)
	}
	s.Due = max(c.since.watched, stepsEnded) + c.rule.For
	return s
}

func (c *eventually) progress() Progress {
	progress := c.predicateState.progress()
	progress.WantsTick = progress.WantsTick || c.stale() && c.lapsed == nil
	return progress
}
