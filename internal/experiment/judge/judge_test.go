package judge

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/relapse/relapse/reports"
)

const (
	isHeld   = reports.StateHeld
	isBroken = reports.StateBroken
	isBlind  = reports.StateBlind
)

func compile(t *testing.T, source CEL) *Expression {
	t.Helper()
	e, err := source.Compile()
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func outcome(broken, blind bool) reports.State {
	switch {
	case broken:
		return isBroken
	case blind:
		return isBlind
	}
	return isHeld
}

// agree compares the judge with a naive one that is shown the truth: every state
// of the cluster, in order, up to the end of the arm. With lag and stalls they
// must agree. After a gap the judge may be blind, but never wrong.
func agree(t *testing.T, rule Rule, naive func(*simulation) reports.State) {
	t.Helper()
	r, seen := rand.New(rand.NewPCG(3, 4)), map[reports.State]bool{}
	for i := range 1500 {
		s, got := simulate(t, r, rule, trouble{lag: i%2 == 0, stalls: i%3 == 0, gaps: i%5 == 0})
		want := naive(s)
		if got != want && (!s.hadGap || got != isBlind && want != isBlind) {
			t.Fatalf("case %d, %+v: got %s, want %s, for %v", i, s.trouble, got, want, s.states)
		}
		if got == isHeld && s.watched+s.slack() < rule.For {
			t.Fatalf("case %d: held after watching for %s of %s", i, s.watched, rule.For)
		}
		seen[got] = true
		if i%25 != 0 {
			continue
		}
		if replayed, err := Replay(t.Context(), &s.saved); err != nil || replayed.Final()[""] != got {
			t.Fatalf("case %d: the saved history does not give %s: %v", i, got, err)
		}
	}
	if len(seen) != 3 {
		t.Errorf("the histories gave only %v", seen)
	}
}

func has(value int) func(state) bool { return func(s state) bool { return s.has(value) } }

func TestAlwaysEach(t *testing.T) {
	rule := Rule{Kind: Always, Sources: []int{0}, Expression: compile(t, CEL{Text: "object.value != 0"}), For: 3 * time.Second}
	agree(t, rule, func(s *simulation) reports.State {
		return outcome(s.ever(has(0)) || len(s.present()[0]) == 0 && s.everHeld(), s.ever(has(1)) || !s.everHeld())
	})
}

func TestAlwaysAll(t *testing.T) {
	rule := Rule{Kind: Always, Sources: []int{0}, Expression: compile(t, CEL{Text: "objects.all(o, o.value != 0)", All: true}), For: 3 * time.Second}
	agree(t, rule, func(s *simulation) reports.State { return outcome(s.ever(has(0)), s.ever(has(1))) })
}

// Two objects, one in each selection, must never have the same value.
func clashRule(t *testing.T) Rule {
	const text = "objects.all(a, others.all(b, a.?value.orValue(1) != b.?value.orValue(1)))"
	return Rule{Kind: Always, Sources: []int{0, 1}, Expression: compile(t, CEL{Text: text, All: true, With: []string{"others"}}), For: 3 * time.Second}
}

func clash(s state) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s[1])), s.has)
}

func TestAlwaysAcrossSelectionsSeesEveryTrueStateAndNoOther(t *testing.T) {
	agree(t, clashRule(t), func(s *simulation) reports.State { return outcome(s.ever(clash), false) })
}

func TestAlwaysAcrossSelectionsWithNoCommonOrderNeverInventsDamage(t *testing.T) {
	r, seen := rand.New(rand.NewPCG(5, 6)), map[reports.State]bool{}
	for i := range 1000 {
		s, got := simulate(t, r, clashRule(t), trouble{lag: true, stalls: i%3 == 0, polled: true})
		if got == isBroken && !s.ever(clash) || got != isBroken && clash(s.present()) {
			t.Fatalf("case %d: got %s for %v", i, got, s.states)
		}
		seen[got] = true
	}
	if len(seen) != 3 {
		t.Errorf("the histories gave only %v", seen)
	}
}

func TestEventuallyGetsItsWholeWindowOfRunningTime(t *testing.T) {
	rule := Rule{Kind: Eventually, Sources: []int{0}, Expression: compile(t, CEL{Text: "object.value != 0"}), Within: 2 * time.Second}
	agree(t, rule, func(s *simulation) reports.State {
		last := s.present()
		want := outcome(last.has(0) || len(last[0]) == 0 && s.everHeld(), last.has(1) || !s.everHeld())
		if want != isHeld && s.watched+s.slack() < rule.Within {
			t.Fatalf("gave up after watching for %s", s.watched)
		}
		return want
	})
}

func TestPreserved(t *testing.T) {
	rule := Rule{Kind: Preserved, Sources: []int{0}, Expression: compile(t, CEL{Text: "object.value", AnyValue: true}), For: time.Second}
	agree(t, rule, func(s *simulation) reports.State {
		var changed, failed bool
		for name, was := range s.states[0][0] {
			for _, later := range s.states {
				is, there := later[0][name]
				changed, failed = changed || !there || is != was && is != 1 && was != 1, failed || is == 1
			}
		}
		return outcome(changed, failed || len(s.states[0][0]) == 0)
	})
}

func TestSettlesBlamesOnlyWritesThatWereReallyLate(t *testing.T) {
	rule := Rule{Kind: Settles, Sources: []int{0}, Within: 2 * time.Second, For: time.Second}
	r, seen := rand.New(rand.NewPCG(7, 8)), map[reports.State]bool{}
	for i := range 2000 {
		s, got := simulate(t, r, rule, trouble{lag: i%2 == 0, stalls: i%3 == 0, gaps: i%5 == 0})
		var lastWrite time.Duration
		for n := 1; n < len(s.states); n++ {
			if !maps.Equal(s.states[n][0], s.states[n-1][0]) {
				lastWrite = s.writtenAt[n]
			}
		}
		switch {
		case got == isBroken && lastWrite+s.slack() <= rule.Within:
			t.Fatalf("case %d: broken, and the last write came after %s", i, lastWrite)
		case got == isHeld && s.running-lastWrite+s.slack() < rule.For:
			t.Fatalf("case %d: held after a rest of %s", i, s.running-lastWrite)
		case got == isHeld && s.stallCount == 0 && lastWrite > rule.Within+round:
			t.Fatalf("case %d: held, and a write came after %s", i, lastWrite)
		}
		seen[got] = true
	}
	if len(seen) != 3 {
		t.Errorf("the histories gave only %v", seen)
	}
}

// A read cannot show an object that has come and gone, so its watch may deliver
// it after the read has vouched for that time.
func TestAWriteThatArrivesAfterItsTimeIsPutInItsPlace(t *testing.T) {
	j, at := New(Plan{Sources: make([]Source, 2), Rules: []Rule{clashRule(t)}}), time.Unix(0, 0)
	for _, e := range []Entry{
		{Event: Listed, Version: 1, Objects: []Object{objectOf("a", 5)}},
		{Event: Listed, Source: 1, Version: 1},
		{Event: FaultBegan},
		{Event: Written, Version: 4, Objects: []Object{objectOf("a", 6)}},
		{Event: CaughtUp, Source: 1, Version: 4},
		{Event: Written, Source: 1, Version: 2, Objects: []Object{objectOf("b", 5)}},
		{Event: Deleted, Source: 1, Version: 3, Objects: []Object{objectOf("b", 5)}},
	} {
		at = at.Add(time.Millisecond)
		e.At, e.Since = at, at
		j.Apply(t.Context(), e)
	}
	if got := j.Final()[""]; got != isBroken {
		t.Errorf("got %s, want broken", got)
	}
}

func TestSelectionsWhoseVersionsCountApartAreNotAligned(t *testing.T) {
	j, at := New(Plan{Sources: make([]Source, 2), Rules: []Rule{clashRule(t)}}), time.Unix(0, 0)
	for _, e := range []Entry{
		{Event: Listed, Version: 900, Objects: []Object{objectOf("a", 5)}},
		{Event: CaughtUp, Version: 900},
		{Event: Listed, Source: 1, Version: 7},
		{Event: CaughtUp, Source: 1, Version: 7},
		{Event: FaultBegan},
		{Event: Written, Source: 1, Version: 8, Objects: []Object{objectOf("b", 5)}},
		{Event: Deleted, Source: 1, Version: 9, Objects: []Object{objectOf("b", 5)}},
	} {
		at = at.Add(time.Millisecond)
		e.At, e.Since = at, at
		j.Apply(t.Context(), e)
	}
	if got := j.Status(0, 0); got.State != isBlind {
		t.Errorf("got %s, want blind: %s", got.State, fmt.Sprint(got.Finding()))
	}
}

func TestAlwaysIsBlindWhileAMeasurementHasNoData(t *testing.T) {
	for mayBeEmpty, want := range map[bool]reports.State{false: isBlind, true: isHeld} {
		rule := Rule{Kind: Always, Sources: []int{0}, Expression: compile(t, CEL{Text: "object.value != 0"}), MayBeEmpty: mayBeEmpty}
		j, at := New(Plan{Sources: []Source{{Measured: true}}, Rules: []Rule{rule}}), time.Unix(0, 0)
		series := Entry{Event: Listed, Objects: []Object{objectOf("a", 5)}}
		for _, e := range []Entry{series, {Event: FaultBegan}, {Event: Listed}, series} {
			at = at.Add(time.Millisecond)
			e.At = at
			j.Apply(t.Context(), e)
		}
		if got := j.Status(0, 0).State; got != want {
			t.Errorf("with mayBeEmpty %t, got %s, want %s", mayBeEmpty, got, want)
		}
	}
}
