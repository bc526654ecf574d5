package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/cel-go/common/types"
)

// settles waits for writes to stop. When a write arrives does not show when it
// was made, so it is late only if a read from after the deadline did not show it.
type settles struct {
	rule Rule
	of   *view

	begun      bool
	hadObjects bool
	changes    int
	// quietSince is the time of the latest change or gap.
	quietSince time.Duration
	// deadlineRead is when the first read from after the deadline ended.
	deadlineRead *time.Duration
	violation    *Finding
	// blindness is a CEL error, or a gap after the deadline.
	blindness   error
	evaluations int
}

func (c *settles) apply(ctx context.Context, u update) {
	budget := newBudget(ctx)
	switch {
	case u.Event == FaultBegan:
		c.begun, c.hadObjects = true, len(c.of.keys) > 0
		// A value that cannot be computed must not pass for one that stays put.
		for i := range c.of.keys {
			c.differs(budget, u.At, Change{c.of.at(i), c.of.at(i)})
		}
	case !c.begun:
		return
	case u.Event == Gap:
		c.quietSince = u.now.watched
		if u.stepsEnded != nil && u.now.watched > u.stepsEnded.watched+c.rule.Within {
			c.blindness = cmp.Or(c.blindness, errors.New(u.Text))
		}
	case u.Event == CaughtUp && c.deadlineRead == nil && u.stepsEnded != nil && c.of.fresh.watched >= u.stepsEnded.watched+c.rule.Within:
		c.deadlineRead = new(u.now.watched)
	}
	for _, change := range u.changes {
		c.hadObjects = true
		if !c.differs(budget, u.At, change) {
			continue
		}
		c.changes, c.quietSince = c.changes+1, u.now.watched
		if c.deadlineRead != nil && c.violation == nil {
			c.violation = &Finding{What: fmt.Sprintf("change %d, and no rest", c.changes), Detail: Name(change.Latest()), Change: change, At: u.At}
		}
	}
}

func (c *settles) differs(budget *budget, now time.Time, change Change) bool {
	c.evaluations++
	if c.rule.Expression == nil || change.After == nil {
		return true
	}
	is, err := c.rule.Expression.valueOf(budget, change.After, now)
	if err != nil {
		c.blindness = cmp.Or(c.blindness, err)
		return false
	}
	if change.Before == nil {
		return true
	}
	was, err := c.rule.Expression.valueOf(budget, change.Before, now)
	return err == nil && is.Equal(was) != types.True
}

func (c *settles) status(now, stepsEnded time.Duration) Status {
	s := held()
	switch {
	case c.violation != nil:
		s = broken(*c.violation).Fixed()
	case c.blindness != nil:
		s = blind(c.blindness.Error())
	case !c.hadObjects:
		s = blind("it never saw a " + c.of.Name)
	}
	deadline := stepsEnded + c.rule.Within
	if c.deadlineRead != nil {
		deadline = *c.deadlineRead
	} else if now >= deadline {
		deadline, s.WantsRead = now+1, true
	}
	s.Due, s.Window = max(c.quietSince, stepsEnded)+c.rule.For, deadline+c.rule.For
	return s
}

func (c *settles) progress() Progress {
	return Progress{Evaluations: c.evaluations, Quantity: "changes of " + c.of.Plural, Value: c.changes}
}
