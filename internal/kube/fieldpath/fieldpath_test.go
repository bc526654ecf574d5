package fieldpath_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/internal/kube/fieldpath"
)

// randomObject gives each key one type, as a schema would.
func randomObject(r *rand.Rand, depth int) map[string]any {
	object := map[string]any{}
	list := func(item func() any) (items []any) {
		for range 1 + r.IntN(3) {
			items = append(items, item())
		}
		return items
	}
	text := func() any { return []string{"", "a", `"b"\`, "ü\n"}[r.IntN(4)] }
	for range 5 {
		switch n := r.IntN(9); {
		case n == 0:
			object["in"] = text()
		case n == 1:
			object["example.com/count"] = int64(r.IntN(3))
		case n == 2:
			object["ready"] = r.IntN(2) == 0
		case n == 3:
			object["ratio"] = float64(r.IntN(3)) + 0.5
		case n == 4:
			object["words"] = list(text)
		case depth == 0:
		case n == 5:
			object["name"] = text()
		case n == 6:
			object["spec"] = randomObject(r, depth-1)
		default:
			object["items"] = list(func() any { return randomObject(r, depth-1) })
		}
	}
	return object
}

func TestCELCountsWhatFlattenLists(t *testing.T) {
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 1))
		object, other := randomObject(r, 2), randomObject(r, 2)
		all := slices.Concat(fieldpath.Flatten(object), fieldpath.Flatten(other))
		for _, f := range all[:min(len(all), 8)] {
			want := 0
			for _, g := range all {
				// Any item of a list includes those that have a name.
				covers := func(a, b fieldpath.Step) bool { return a == b || a == fieldpath.Step{Items: true} && b.Items }
				if g.Value == f.Value && slices.EqualFunc(f.Path, g.Path, covers) {
					want++
				}
			}
			text := fmt.Sprintf("%s == %d && %s + %s == %[2]d", f.Count("[object, oldObject]"), want, f.Count("[object]"), f.Count("[oldObject]"))
			expression, err := judge.CEL{Text: text}.Compile()
			if err != nil {
				t.Fatalf("seed %d: %s: %v", seed, text, err)
			}
			if is, err := expression.Matches(t.Context(), object, other, time.Now()); !is {
				t.Fatalf("seed %d: %s is false (%v) of\n%v\n%v", seed, text, err, object, other)
			}
		}
	}
}

func TestDiffSeesOnlySubstance(t *testing.T) {
	object := func(version, at, ready string, finalizers ...any) []fieldpath.Field {
		return fieldpath.Flatten(map[string]any{
			"metadata": map[string]any{"resourceVersion": version, "finalizers": finalizers},
			"status": map[string]any{"seen": "at " + at, "message": version, "conditions": []any{
				map[string]any{"type": "Ready", "status": ready, "reason": version},
			}},
		})
	}
	before := object("1", "2026-01-01T00:00:00Z", "False", "a", "b")
	if changes := slices.Concat(fieldpath.Diff(before, object("2", "2027-02-02T10:00:00.5+01:00", "False", "b", "a"))); len(changes) > 0 {
		t.Errorf("noise counts as a change: %v", changes)
	}
	added, removed := fieldpath.Diff(before, object("1", "2026-01-01T00:00:00Z", "True", "b"))
	if got, want := fmt.Sprint(added, removed), `[status.conditions[type=Ready].status="True"] [metadata.finalizers[*]="a" status.conditions[type=Ready].status="False"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
