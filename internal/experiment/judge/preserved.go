package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"

	"github.com/relapse/relapse/internal/text/nested"
	"github.com/relapse/relapse/internal/text/redact"
)

// preserved compares each object with its value at the start of the fault.
type preserved struct {
	rule Rule
	of   *view

	// kept is the value of each object at the start of the fault, and nil where
	// its CEL failed.
	kept      map[string]ref.Val
	lost      map[string]bool
	violation *Finding
	// blindness is the first CEL error or gap.
	blindness   error
	evaluations int
}

func (c *preserved) apply(ctx context.Context, u update) {
	budget := newBudget(ctx)
	switch {
	case u.Event == FaultBegan && c.of.unreadable != nil:
		c.blindness = c.of.unreadable
	case u.Event == FaultBegan:
		c.kept, c.lost = map[string]ref.Val{}, map[string]bool{}
		for i, key := range c.of.keys {
			c.kept[key] = c.valueOf(budget, u.At, c.of.at(i))
		}
	case u.Event == Gap && c.kept != nil:
		c.blindness = cmp.Or(c.blindness, errors.New(u.Text))
	}
	for _, change := range u.changes {
		if f, differs := c.compare(budget, u.At, change); differs {
			c.lost[Key(change.Latest())] = true
			c.violation = cmp.Or(c.violation, &f)
		}
	}
}

func (c *preserved) valueOf(budget *budget, now time.Time, o Object) ref.Val {
	c.evaluations++
	value, err := c.rule.Expression.valueOf(budget, o, now)
	if err != nil && c.blindness == nil {
		c.blindness = fmt.Errorf("%w, on %s %s", err, c.of.Noun, Name(o))
	}
	return value
}

func (c *preserved) compare(budget *budget, now time.Time, change Change) (f Finding, differs bool) {
	was, watched := c.kept[Key(change.Latest())]
	if !watched {
		return f, false
	}
	f = Finding{What: c.of.Noun + " " + Name(change.Latest()), Change: change, At: now}
	if change.After == nil || nested.Text(change.After, "metadata", "deletionTimestamp") != nested.Text(change.Before, "metadata", "deletionTimestamp") {
		f.What += " gone"
		return f, true
	}
	is := c.valueOf(budget, now, change.After)
	if was == nil || is == nil || is.Equal(was) == types.True {
		return f, false
	}
	f.What += " changed"
	// What is shown is computed again, from objects without their credentials.
	was, wasErr := c.rule.Expression.valueOf(budget, redact.Fields(change.Before), now)
	is, isErr := c.rule.Expression.valueOf(budget, redact.Fields(change.After), now)
	if wasErr == nil && isErr == nil && is.Equal(was) != types.True {
		f.Detail = fmt.Sprintf("from %s to %s", brief(types.Format(was)), brief(types.Format(is)))
	}
	return f, true
}

func (c *preserved) status(_, stepsEnded time.Duration) Status {
	s := held()
	switch {
	case c.violation != nil:
		s = broken(*c.violation).Fixed()
	case c.blindness != nil:
		s = blind(c.blindness.Error())
	case len(c.kept) == 0:
		s = blind("it saw no " + c.of.Name + " before the fault")
	}
	return s.until(stepsEnded + c.rule.For)
}

func (c *preserved) progress() Progress {
	return Progress{Evaluations: c.evaluations, Quantity: c.of.Plural + " changed or gone", Value: len(c.lost)}
}
