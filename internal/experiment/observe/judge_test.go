package observe

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/reports"
)

// state gives each object's value. A value of 0 is bad, and 1 is missing, so
// that the CEL fails.
type state map[string]int

func (s state) items() (items []unstructured.Unstructured) {
	for name, value := range s {
		o := object{"metadata": object{"name": name}}
		if value != 1 {
			o["value"] = int64(value)
		}
		items = append(items, unstructured.Unstructured{Object: o})
	}
	return items
}

func (s state) has(value int) bool { return slices.Contains(slices.Collect(maps.Values(s)), value) }

// history is states that are one write apart.
func history(r *rand.Rand) []state {
	states := []state{{}}
	for range r.IntN(3) {
		states[0][fmt.Sprint(r.IntN(3))] = r.IntN(8)
	}
	for range r.IntN(6) {
		next, name := maps.Clone(states[len(states)-1]), fmt.Sprint(r.IntN(3))
		if next[name] = r.IntN(8); r.IntN(3) == 0 {
			delete(next, name)
		}
		states = append(states, next)
	}
	return states
}

// agree plays seeded histories to a judge, and compares it with a model that
// sees each history whole.
func agree(t *testing.T, newJudge func(*view) judge, model func([]state) reports.State) {
	t.Helper()
	r := rand.New(rand.NewPCG(3, 4))
	seen := map[reports.State]bool{}
	for range 2000 {
		states := history(r)
		v := newView(Selection{Kind: "Thing"}, states[0].items())
		j, now := newJudge(v), time.Unix(0, 0)
		j.begin(now)
		for _, s := range states[1:] {
			now = now.Add(time.Minute)
			j.observe(now, v, v.replace(s.items()))
		}
		got := j.standing(time.Unix(0, 0)).state
		if want := model(states); got != want {
			t.Fatalf("history %v: got %s, want %s", states, got, want)
		}
		seen[got] = true
	}
	if len(seen) != 3 {
		t.Errorf("the histories gave only %v", seen)
	}
}

func ever(states []state, value int) bool {
	return slices.ContainsFunc(states, func(s state) bool { return s.has(value) })
}

func everAny(states []state) bool {
	return slices.ContainsFunc(states, func(s state) bool { return len(s) > 0 })
}

func outcome(isBroken, isBlind bool) reports.State {
	switch {
	case isBroken:
		return reports.StateBroken
	case isBlind:
		return reports.StateBlind
	}
	return reports.StateHeld
}

func valid[T interface{ Validate() error }](t *testing.T, value T) T {
	t.Helper()
	if err := value.Validate(); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestAlwaysEach(t *testing.T) {
	p := valid(t, &Predicate{Each: "object.value != 0"})
	agree(t, func(v *view) judge { return &alwaysJudge{truth: newTruth(p, []*view{v})} }, func(states []state) reports.State {
		emptied := len(states[len(states)-1]) == 0 && everAny(states)
		return outcome(ever(states, 0) || emptied, ever(states, 1) || !everAny(states))
	})
}

func TestAlwaysAll(t *testing.T) {
	p := valid(t, &Predicate{All: "objects.all(o, o.value != 0)"})
	agree(t, func(v *view) judge { return &alwaysJudge{truth: newTruth(p, []*view{v})} }, func(states []state) reports.State {
		return outcome(ever(states, 0), ever(states, 1))
	})
}

func TestEventuallyEach(t *testing.T) {
	p := valid(t, &Predicate{Each: "object.value != 0"})
	agree(t, func(v *view) judge { return &eventuallyJudge{truth: newTruth(p, []*view{v})} }, func(states []state) reports.State {
		last := states[len(states)-1]
		return outcome(last.has(0) || len(last) == 0 && everAny(states), last.has(1) || !everAny(states))
	})
}

func TestPreserved(t *testing.T) {
	p := valid(t, &Preserved{Value: "object.value"})
	agree(t, func(v *view) judge { return &preservedJudge{of: v, program: p.program} }, func(states []state) reports.State {
		var changed, failed bool
		for name, was := range states[0] {
			for _, s := range states {
				is, there := s[name]
				changed, failed = changed || !there || is != was && is != 1 && was != 1, failed || is == 1
			}
		}
		return outcome(changed, failed || len(states[0]) == 0)
	})
}

func TestSettles(t *testing.T) {
	// Writes come a minute apart, so two of them are in time.
	agree(t, func(v *view) judge { return &settlesJudge{of: v, within: 150 * time.Second} }, func(states []state) reports.State {
		var late bool
		for i := 3; i < len(states); i++ {
			late = late || !maps.Equal(states[i], states[i-1])
		}
		return outcome(late, !everAny(states))
	})
}
