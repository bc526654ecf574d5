package oracle_test

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/internal/hunt/oracle"
	"github.com/relapse/relapse/internal/testenv/hunttest"
)

type (
	world = hunttest.World
	fleet = hunttest.Fleet
)

func TestOnlyWhatVariesIsMasked(t *testing.T) {
	masked := hunttest.Learn(1, 3).Masked()
	if want := []string{"fleets.example.com: new keys of status.sessions", "fleets.example.com: status.token"}; !slices.Equal(masked, want) {
		t.Errorf("masked %q, want %q", masked, want)
	}
}

func TestSoundRunsShowNothing(t *testing.T) {
	detours := map[string]func(*world, fleet){
		"none": func(*world, fleet) {},
		"extra updates and conflicts": func(w *world, f fleet) {
			w.Set(f.Owner, int64(9), "status", "ready")
			w.Refuse(f.Owner, 409)
			w.Set(f.Owner, int64(len(f.Children)), "status", "ready")
		},
		"a rollback after a refusal": func(w *world, f fleet) {
			w.Fault = "fail"
			w.Refuse(f.Children[0], 500)
			w.Delete(f.Grandchildren[0])
			w.Set(f.Children[0], w.Create("Sail", "again-", f.Children[0], nil).GetName(), "spec", "sail")
		},
		"a repeated delete of an empty collection": func(w *world, f fleet) {
			w.Refuse(f.Children[0], 200)
			last := &w.Records[len(w.Records)-1]
			last.Verb, last.Name = apiproxy.Delete, ""
		},
		"rejections until the cache has caught up": func(w *world, f fleet) {
			for range 3 {
				w.Refuse(f.Owner, 422)
			}
			event := w.Records[len(w.Records)-1]
			event.Verb, event.Event, event.Status = "", watch.Modified, 0
			w.Records = append(w.Records, event)
		},
		"a note of the time": func(w *world, f fleet) {
			w.Set(f.Owner, w.Now.UTC().Format(time.RFC3339), "metadata", "annotations", "example.com/synced-at")
		},
		"a slow heartbeat": func(w *world, f fleet) {
			for range 40 {
				w.Now = w.Now.Add(time.Second)
				w.Set(f.Owner, w.Now.UTC().Format(time.RFC3339), "status", "at")
			}
		},
	}
	for seed := range uint64(12) {
		size := 1 + int(seed%4)
		model := hunttest.Learn(seed, size)
		for name, detour := range detours {
			w := hunttest.New(seed)
			detour(w, w.Fleet(size))
			run := w.EndStage()
			if symptoms := slices.Concat(model.Judge(run), model.Inspect(run)); len(symptoms) > 0 {
				t.Fatalf("seed %d, %s: %s", seed, name, symptoms[0].Text)
			}
		}
	}
}

// holds evaluates a symptom's check on a world whose stage has not ended.
func holds(t *testing.T, c *oracle.Check, w *world) bool {
	t.Helper()
	selected := func(of *oracle.Selection) []any {
		list := []any{}
		for _, o := range w.Objects {
			if of != nil && o.GetKind() == of.Kind && (of.Name == "" || of.Name == o.GetName()) {
				list = append(list, o.Object)
			}
		}
		for _, r := range w.Records {
			if of != nil && of.Writes == r.Client && r.Verb != "" {
				list = append(list, map[string]any{"verb": string(r.Verb), "resource": r.Resource, "subresource": "", "objectName": r.Name, "status": r.Status, "changed": r.Succeeded()})
			}
		}
		return list
	}
	expression, err := judge.CEL{Text: "cel.bind(objects, object.of, cel.bind(targets, object.targets, " + c.All + "))"}.Compile()
	if err != nil {
		t.Fatalf("%s: %v", c.All, err)
	}
	is, err := expression.Matches(t.Context(), map[string]any{"of": selected(&c.Of), "targets": selected(c.Targets)}, nil, time.Now())
	if err != nil {
		t.Fatalf("%s: %v", c.All, err)
	}
	return is
}

func TestEachDamageIsNamedAndItsCheckSeesIt(t *testing.T) {
	for _, c := range []struct {
		oracle oracle.Name
		key    string
		damage func(*world, fleet)
	}{
		{oracle.ExtraCreate, "more sails", func(w *world, f fleet) { w.Create("Sail", "lost-", f.Owner, nil) }},
		{oracle.ExtraCreate, "create ships", func(w *world, f fleet) { w.Delete(w.Create("Ship", "main-", f.Owner, nil)) }},
		{oracle.ExtraCreate, "create sails", func(w *world, f fleet) {
			// The replacement comes before the deletion, so this is no rollback.
			w.Fault = "loseReply"
			w.Refuse(f.Children[0], 504)
			w.Set(f.Children[0], w.Create("Sail", "again-", f.Children[0], nil).GetName(), "spec", "sail")
			w.Delete(f.Grandchildren[0])
		}},
		{oracle.EndState, "fewer sails", func(w *world, f fleet) { w.Delete(f.Grandchildren[0]) }},
		{oracle.EndState, "field ships.example.com spec.color", func(w *world, f fleet) { w.Set(f.Children[0], "blue", "spec", "color") }},
		{oracle.EndState, "field fleets.example.com metadata.annotations", func(w *world, f fleet) { w.Set(f.Owner, "true", "metadata", "annotations", "paused") }},
		{oracle.EndState, "field fleets.example.com status.ships[*]", func(w *world, f fleet) { w.Set(f.Owner, []any{}, "status", "ships") }},
		{oracle.EndState, "field fleets.example.com status.sessions.limit", func(w *world, f fleet) { w.Set(f.Owner, "6", "status", "sessions", "limit") }},
		{oracle.EndState, "field ships.example.com metadata.ownerReferences", func(w *world, f fleet) { f.Children[0].SetOwnerReferences(nil) }},
		{oracle.Dangling, "field ships.example.com spec.sail", func(w *world, f fleet) {
			w.Delete(f.Grandchildren[0])
			w.Create("Sail", "again-", f.Children[0], nil)
		}},
		{oracle.StuckFinalizer, "more anchors", func(w *world, _ fleet) {
			o := w.Create("Anchor", "old", nil, nil)
			o.SetFinalizers([]string{"example.com/cleanup"})
			o.SetDeletionTimestamp(new(metav1.Now()))
		}},
		{oracle.StaleStatus, "behind fleets", func(_ *world, f fleet) { f.Owner.SetGeneration(2) }},
		{oracle.RejectedWrites, "rejected update fleets", func(w *world, f fleet) {
			for range 3 {
				w.Refuse(f.Owner, 422)
			}
		}},
		{oracle.EndlessWrites, "endless update fleets", func(w *world, f fleet) {
			for range 100 {
				w.Set(f.Owner, w.Word(), "status", "token")
			}
		}},
	} {
		for seed := range uint64(3) {
			size := 1 + int(seed%3)
			model, sound, w := hunttest.Learn(seed, size), hunttest.New(seed+100), hunttest.New(seed)
			sound.Fleet(size)
			c.damage(w, w.Fleet(size))
			records := w.Records
			symptoms := model.Judge(w.BreakOff(true))
			w.Records = records
			i := slices.IndexFunc(symptoms, func(s oracle.Symptom) bool { return strings.HasPrefix(s.Key, c.key) && s.Oracle == c.oracle })
			if i < 0 || symptoms.Lead().Check == nil {
				t.Fatalf("seed %d: no %s by %s, but %+v", seed, c.key, c.oracle, symptoms)
			}
			for _, s := range symptoms {
				if s.Check != nil && (holds(t, s.Check, w) || !holds(t, s.Check, sound)) {
					t.Fatalf("seed %d, %s: %s does not tell the damage from a sound run", seed, s.Key, s.Check.All)
				}
			}
		}
	}
}

func TestAFaultFreeRunIsBlamedOnlyForTheSubjectsOwnLeftovers(t *testing.T) {
	for finalizer, want := range map[string]int{"example.com/cleanup": 1, "user.example.com/hold": 0} {
		w := hunttest.New(1)
		owner := w.Fleet(1).Owner
		owner.SetFinalizers([]string{finalizer})
		owner.SetDeletionTimestamp(new(metav1.Now()))
		run := w.EndStage()
		if got := oracle.Learn([]oracle.Run{run}).Inspect(run); len(got) != want {
			t.Errorf("%s: %+v", finalizer, got)
		}
	}
}

func TestARestartMayChangeOnlyWhatAlwaysVaries(t *testing.T) {
	for field, want := range map[string]int{"token": 0, "leader": 1} {
		w := hunttest.New(1)
		owner := w.Fleet(1).Owner
		run := w.EndStage()
		w.Set(owner, w.Word(), "status", field)
		run.Restart = &w.EndStage().Stages[2]
		if got := hunttest.Learn(1, 1).Judge(run); len(got) != want {
			t.Errorf("%s: %+v", field, got)
		}
	}
}

func TestWhatAMereRestartChangesIsNotBlamedOnACrash(t *testing.T) {
	w, crashed := hunttest.New(1), hunttest.New(2)
	owner := w.Fleet(1).Owner
	reference := w.EndStage()
	w.Set(owner, "new", "status", "leader")
	reference.Restart = &w.EndStage().Stages[2]
	crashed.Set(crashed.Fleet(1).Owner, "new", "status", "leader")
	model := oracle.Learn(append(hunttest.Learn(1, 1).References, reference))
	if got := model.Judge(crashed.EndStage()); len(got) > 0 {
		t.Errorf("%+v", got)
	}
	if usual := strings.Join(model.Usual(), "\n"); !strings.Contains(usual, "status.leader") {
		t.Errorf("the field is left out in silence: %q", usual)
	}
}

func TestATimestampOfAStatusIsToldFromOtherDifferences(t *testing.T) {
	const now = "2026-01-02T03:04:05Z"
	for _, c := range []struct {
		path      []string
		value     string
		onlyATime bool
	}{
		{[]string{"status", "startTime"}, now, true},
		{[]string{"status", "at"}, "never", false},
		{[]string{"status", "lastFailure", "at"}, now, false},
		{[]string{"spec", "notAfter"}, now, false},
	} {
		w := hunttest.New(1)
		w.Set(w.Fleet(1).Owner, c.value, c.path...)
		if symptoms := hunttest.Learn(1, 1).Judge(w.EndStage()); len(symptoms) != 1 || symptoms[0].OnlyATime != c.onlyATime {
			t.Errorf("%v: %+v", c.path, symptoms)
		}
	}
}

func TestADetourAndLastingDamageAreDifferentBugs(t *testing.T) {
	symptoms := func(seed uint64, damage func(*world, fleet)) oracle.Symptoms {
		w := hunttest.New(seed)
		damage(w, w.Fleet(1))
		return hunttest.Learn(1, 1).Judge(w.EndStage())
	}
	orphan := func(w *world, f fleet) { w.Create("Sail", "lost-", f.Owner, nil) }
	detour := func(w *world, f fleet) { w.Delete(w.Create("Sail", "spare-", f.Owner, nil)) }
	if !oracle.SameBug(symptoms(1, orphan), symptoms(2, orphan)) || oracle.SameBug(symptoms(1, orphan), symptoms(2, detour)) {
		t.Error("runs are grouped wrongly")
	}
}

func TestASecretsValuesAreComparedAndNotKept(t *testing.T) {
	seed := maphash.MakeSeed()
	fields := func(value string) string {
		secret := &hunttest.Object{Object: map[string]any{"apiVersion": "v1", "kind": "Secret", "data": map[string]any{"key": value}}}
		return fmt.Sprint(oracle.NewObject("secrets", secret, seed).Fields)
	}
	if one := fields("aHVudGVyMg=="); strings.Contains(one, "aHVudGVy") || one == fields("b3RoZXI=") || one != fields("aHVudGVyMg==") {
		t.Errorf("a Secret is kept as %s", one)
	}
}
