package plan_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/internal/hunt/plan"
	"github.com/relapse/relapse/internal/testenv/hunttest"
)

// fires matches a trigger as the proxy does.
func fires(t *testing.T, trigger plan.Trigger, records []apiproxy.Record) bool {
	t.Helper()
	matches := 0
	for _, r := range records {
		if r.Verb != trigger.Verb || r.Resource+"."+r.Group != trigger.Resource || trigger.ObjectName != "" && trigger.ObjectName != r.Name {
			continue
		}
		if trigger.When != "" {
			when, err := judge.CEL{Text: trigger.When}.Compile()
			if err != nil {
				t.Fatalf("%s: %v", trigger.When, err)
			}
			object, _ := r.Object.Decode()
			previous, _ := r.Previous.Decode()
			if is, _ := when.Matches(t.Context(), object, previous, time.Now()); !is {
				continue
			}
		}
		matches++
	}
	return matches > trigger.Skip
}

func TestEveryTriggerFiresInARunThatWasNotLearntFrom(t *testing.T) {
	for seed := range uint64(6) {
		size := 1 + int(seed%3)
		w, tried := hunttest.New(seed), map[plan.Trigger]bool{}
		w.Fleet(size)
		for _, p := range plan.Derive(hunttest.Learn(seed, size), 1) {
			if p.Resource != "" && !tried[p.Trigger] && !fires(t, p.Trigger, w.Records) {
				t.Errorf("seed %d: %s never fires", seed, p)
			}
			tried[p.Trigger] = true
		}
	}
}

func names(plans []plan.Plan) (all []string) {
	for _, p := range plans {
		all = append(all, p.String())
	}
	return all
}

func TestEachWriteAndEachKindOfFaultIsCovered(t *testing.T) {
	plans, kinds := plan.Derive(hunttest.Learn(1, 1), 1), map[apiproxy.Kind]int{}
	for _, p := range plans {
		kinds[p.Kind]++
	}
	for _, kind := range append(apiproxy.Kinds(), plan.Down) {
		if kinds[kind] == 0 {
			t.Errorf("no plan has %s", kind)
		}
	}
	if writes := 6; kinds[apiproxy.Crash] != writes || kinds[apiproxy.LoseReply] != writes || kinds[apiproxy.HoldWrite] != writes {
		t.Errorf("for %d writes there are the plans %v", writes, kinds)
	}
	if len(slices.Compact(slices.Sorted(slices.Values(names(plans))))) != len(plans) {
		t.Errorf("plans share a name: %q", names(plans))
	}
	at := func(kind apiproxy.Kind, verb apiproxy.Verb, change string) int {
		return slices.IndexFunc(plans, func(p plan.Plan) bool { return p.Kind == kind && p.Verb == verb && p.Change == change })
	}
	if create, update := at(apiproxy.LoseReply, apiproxy.Create, ""), at(apiproxy.LoseReply, apiproxy.Update, "sets spec.sail"); create < 0 || update < create {
		t.Errorf("a create is plan %d, and an update plan %d, of %q", create, update, names(plans))
	}
}

func TestSiblingsAddNoPlansBeyondTheFirstAndTheLast(t *testing.T) {
	if few, many := plan.Derive(hunttest.Learn(1, 2), 1), plan.Derive(hunttest.Learn(1, 30), 1); len(few) != len(many) {
		t.Errorf("%d plans for 2 siblings, and %d for 30", len(few), len(many))
	}
}

func TestShardsThatLearnApartSplitTheSamePlans(t *testing.T) {
	const shards = 3
	var all []plan.Plan
	for i := range shards {
		all = append(all, slices.DeleteFunc(plan.Derive(hunttest.Learn(uint64(i), 2), int64(i)), func(p plan.Plan) bool { return !p.InShard(i, shards) })...)
	}
	got, want := slices.Sorted(slices.Values(names(all))), slices.Sorted(slices.Values(names(plan.Derive(hunttest.Learn(9, 2), 1))))
	if !slices.Equal(got, want) {
		t.Errorf("the shards have\n%q, and the whole\n%q", got, want)
	}
}

func TestShrinkKeepsJustWhatTheBugNeeds(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 3))
		steps := 2 + r.IntN(6)
		p := &plan.Plan{Kind: apiproxy.HoldWatch, Stage: 1 + r.IntN(steps-1), Across: r.IntN(2) == 0, Duration: plan.LongHold}
		original, faulty, needsClock := *p, p.Stage+r.IntN(p.Last()-p.Stage+1), r.IntN(2) == 0
		needed := slices.Compact(slices.Sorted(slices.Values([]int{1 + r.IntN(steps), faulty, steps})))
		shows := func(c plan.Case) bool {
			return slices.Contains(c.Steps[c.Plan.Stage-1:c.Plan.Last()], faulty) && (c.Plan.Duration > 0 || !needsClock) &&
				!slices.ContainsFunc(needed, func(step int) bool { return !slices.Contains(c.Steps, step) })
		}
		got := plan.Shrink(plan.Whole(p, steps), 20, shows)
		if !shows(got) || !slices.Equal(got.Steps, needed) || got.Plan.Across || (got.Plan.Duration > 0) != needsClock || *p != original {
			t.Fatalf("seed %d: got %v under %s, and the bug needs %v", seed, got.Steps, got.Plan, needed)
		}
		calls := 0
		if plan.Shrink(plan.Whole(p, steps), 1, func(plan.Case) bool { calls++; return false }); calls != 1 {
			t.Fatalf("seed %d: %d tries in place of 1", seed, calls)
		}
	}
}
