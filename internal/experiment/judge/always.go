package judge

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// always evaluates at every write, so a violation that lasts one is seen.
type always struct {
	*predicateState

	begun     bool
	violation *Finding
	// blindness is the first CEL error or gap.
	blindness error
}

func (c *always) apply(ctx context.Context, u update) {
	if c.step(ctx, u) && c.violation == nil {
		c.violation = c.findingAt(u.At)
	}
}

// step evaluates an update, and says whether the predicate is false after it.
func (c *always) step(ctx context.Context, u update) bool {
	if u.Event == FaultBegan {
		// What came before the fault is not judged, not even as oldObject.
		c.begun, c.predicateState = true, newPredicateState(c.rule, c.views)
	}
	if !c.begun {
		return false
	}
	if err := unreadable(c.views); err != nil {
		// What the view still holds is old, and must not pass for a violation.
		c.note(u)
		c.blindness = cmp.Or(c.blindness, err)
		return false
	}
	if u.Event == Gap {
		c.blindness = cmp.Or(c.blindness, errors.New(u.Text))
	}
	if c.note(u); c.stale() {
		c.evaluate(ctx, u.At)
		c.blindness = cmp.Or(c.blindness, c.err())
	}
	if of := c.views[0]; of.Measured && c.each() && c.hadObjects && len(of.keys) == 0 && !c.rule.MayBeEmpty {
		c.blindness = cmp.Or(c.blindness, errors.New(of.Name+" had no data for a while; if that is sound, add mayBeEmpty: true"))
	}
	return c.isFalse()
}

func (c *always) findingAt(at time.Time) *Finding {
	f := c.finding()
	f.At = at
	return &f
}

func (c *always) status(_, stepsEnded time.Duration) Status {
	if c.violation != nil {
		return broken(*c.violation).Fixed().until(stepsEnded + c.rule.For)
	}
	return c.state(false, c.blindness).until(stepsEnded + c.rule.For)
}
