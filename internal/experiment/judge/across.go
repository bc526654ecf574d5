package judge

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/relapse/relapse/reports"
)

// alwaysAcross is an always check over several selections. Separate watches run
// out of step, so the order of arrival can show a state that never was, and hide
// one that was. Where it can, it puts the writes in the order of their resource
// versions. Where it cannot, it believes only what a fresh read confirms.
type alwaysAcross struct {
	rule  Rule
	views []*view

	// At most one of these is set, and none before the fault.
	aligned   *aligned
	unaligned *unaligned
}

func (c *alwaysAcross) apply(ctx context.Context, u update) {
	switch {
	case u.Event == FaultBegan && oneCounter(c.views):
		c.aligned = newAligned(c.rule, c.views, u)
	case u.Event == FaultBegan:
		c.unaligned = &unaligned{always: always{predicateState: newPredicateState(c.rule, c.views)}}
	case u.Event == Gap && c.aligned != nil && c.aligned.check.violation == nil:
		// The list that follows a gap has no order.
		c.aligned = nil
		c.unaligned = &unaligned{always: always{predicateState: newPredicateState(c.rule, c.views), begun: true}}
	}
	if c.aligned != nil {
		c.aligned.apply(ctx, u)
	} else if c.unaligned != nil {
		c.unaligned.apply(ctx, u)
	}
}

func oneCounter(views []*view) bool {
	return !slices.ContainsFunc(views, func(v *view) bool {
		return v.version == 0 || slices.ContainsFunc(v.otherCounter, func(other *view) bool { return slices.Contains(views, other) })
	})
}

func (c *alwaysAcross) status(now, stepsEnded time.Duration) Status {
	switch {
	case c.aligned != nil:
		s := c.aligned.check.status(now, stepsEnded)
		s.WantsRead = !s.Final && c.aligned.behind()
		return s
	case c.unaligned != nil:
		return c.unaligned.status(now, stepsEnded)
	}
	return held().until(stepsEnded + c.rule.For)
}

func (c *alwaysAcross) progress() Progress {
	switch {
	case c.aligned != nil:
		return c.aligned.check.progress()
	case c.unaligned != nil:
		return c.unaligned.progress()
	}
	return Progress{}
}

// aligned plays writes to views of its own in the order of their resource
// versions, each as soon as no watch can still deliver an earlier one.
type aligned struct {
	rule Rule
	// live is the shared views, and start is a copy of them from the start of the fault.
	live, start []*view
	began       update
	// floor is the first version at which all the views of start are in step.
	floor uint64
	// writes is sorted by version. Those before next have been played.
	writes []update
	next   int
	check  *always
}

func newAligned(rule Rule, live []*view, began update) *aligned {
	a := &aligned{rule: rule, live: live, start: cloneViews(live), began: began}
	for _, v := range live {
		a.floor = max(a.floor, v.version)
	}
	a.rewind()
	return a
}

// cloneViews keeps a view that is listed twice as one.
func cloneViews(views []*view) []*view {
	clones := make([]*view, len(views))
	for i, v := range views {
		if first := slices.Index(views, v); first < i {
			clones[i] = clones[first]
		} else {
			clones[i] = v.clone()
		}
	}
	return clones
}

func (a *aligned) rewind() {
	a.next, a.check = 0, &always{predicateState: newPredicateState(a.rule, cloneViews(a.start))}
}

func (a *aligned) behind() bool { return !a.check.begun || a.next < len(a.writes) }

func (a *aligned) apply(ctx context.Context, u update) {
	if u.Event == Written || u.Event == Deleted {
		// No read shows an object that has come and gone, so its writes can arrive
		// after a read has vouched for their time.
		if a.check.begun && u.Version <= a.floor || a.next > 0 && u.Version <= a.writes[a.next-1].Version {
			a.rewind()
		}
		i, _ := slices.BinarySearchFunc(a.writes, u.Version+1, func(w update, version uint64) int { return cmp.Compare(w.Version, version) })
		a.writes = slices.Insert(a.writes, i, u)
	}
	delivered := ^uint64(0)
	for _, v := range a.live {
		delivered = min(delivered, max(v.version, v.read.Version))
	}
	a.play(ctx, min(delivered, a.floor))
	if !a.check.begun && delivered >= a.floor {
		a.check.apply(ctx, a.began)
	}
	a.play(ctx, delivered)
	if u.Event == Tick && !a.behind() {
		a.check.apply(ctx, u)
	}
}

// play judges the writes up to a version. One write that shows in two
// selections reaches both before it is judged.
func (a *aligned) play(ctx context.Context, through uint64) {
	for ; a.next < len(a.writes) && a.writes[a.next].Version <= through; a.next++ {
		w := a.writes[a.next]
		w.view = a.check.views[slices.Index(a.live, w.view)]
		w.changes = w.view.apply(w.Entry)
		if a.next+1 < len(a.writes) && a.writes[a.next+1].Version == w.Version {
			a.check.note(w)
		} else {
			a.check.apply(ctx, w)
		}
	}
}

// unaligned judges writes in the order of their arrival.
type unaligned struct {
	always
	// suspected is a violation that no fresh read has confirmed yet.
	suspected *Finding
}

func (c *unaligned) apply(ctx context.Context, u update) {
	isFalse := c.step(ctx, u)
	switch {
	case c.violation != nil:
	case isFalse && c.suspected == nil:
		c.suspected = c.findingAt(u.At)
	case isFalse && freshSince(c.views, c.suspected.At, 0):
		c.violation = c.suspected
	case !isFalse && c.suspected != nil:
		c.blindness = cmp.Or(c.blindness, errors.New("it was false for a moment, and its selections have no common order that would show whether that was real: "+c.suspected.What))
		c.suspected = nil
	}
}

func (c *unaligned) status(now, stepsEnded time.Duration) Status {
	s := c.always.status(now, stepsEnded)
	if c.suspected != nil && s.State != reports.StateBroken {
		s = blind("a fresh read had yet to confirm " + c.suspected.What).until(max(s.Due, now+1))
		s.WantsRead = true
	}
	return s
}
