package observe

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// truth follows a predicate as its views change. For `each` it evaluates only
// the objects that changed.
type truth struct {
	*Predicate
	views []*view // in the order of Predicate.selections

	// pending is the changes of the main view that are not yet evaluated, and
	// whole says that everything must be.
	pending map[string]change
	whole   bool

	failing     map[string]string // name by key; the key of `all` is ""
	erring      map[string]error
	hadObjects  bool
	evaluations int
	// culprit is the latest write that left the predicate false.
	culprit change
	latest  change
}

func newTruth(p *Predicate, views []*view) *truth {
	return &truth{Predicate: p, views: views, whole: true, hadObjects: len(views[0].keys) > 0,
		pending: map[string]change{}, failing: map[string]string{}, erring: map[string]error{}}
}

func (t *truth) note(source *view, changes []change) {
	if slices.Contains(t.views[1:], source) {
		t.whole = true
	}
	if source != t.views[0] {
		return
	}
	for _, c := range changes {
		t.hadObjects = true
		t.latest = c
		key := keyOf(c.latest())
		if earlier, ok := t.pending[key]; ok {
			c.before = earlier.before
		}
		t.pending[key] = c
	}
}

func (t *truth) stale() bool { return t.whole || len(t.pending) > 0 }

func (t *truth) evaluate(now time.Time) {
	of := t.views[0]
	variables := map[string]any{"now": now}
	for i, name := range t.withNames() {
		variables[name] = t.views[i+1].objects
	}
	if t.All != "" {
		variables["objects"] = of.objects
		t.test("", t.latest, variables)
	} else {
		for i := 0; t.whole && i < len(of.keys); i++ {
			if _, changed := t.pending[of.keys[i]]; !changed {
				t.pending[of.keys[i]] = change{after: of.at(i)}
			}
		}
		for key, c := range t.pending {
			variables["object"], variables["oldObject"] = c.after, nil
			if c.before != nil {
				variables["oldObject"] = c.before
			}
			t.test(key, c, variables)
		}
	}
	t.pending, t.whole = map[string]change{}, false
}

func (t *truth) test(key string, c change, variables map[string]any) {
	_, wasFailing := t.failing[key]
	delete(t.failing, key)
	delete(t.erring, key)
	if t.Each != "" && c.after == nil {
		return
	}
	t.evaluations++
	switch is, err := t.program.test(variables); {
	case err != nil && t.Each != "":
		t.erring[key] = fmt.Errorf("%w, on %s %s", err, t.views[0].noun(), nameOf(c.after))
	case err != nil:
		t.erring[key] = err
	case !is:
		t.failing[key] = nameOf(c.latest())
		if !wasFailing {
			t.culprit = c
		}
	}
}

// isFalse leaves an emptied `each` selection aside: see emptied.
func (t *truth) isFalse() bool { return len(t.failing) > 0 }

func (t *truth) err() error {
	if len(t.erring) == 0 {
		return nil
	}
	return t.erring[slices.Min(slices.Collect(maps.Keys(t.erring)))]
}

// empty says that `each` has nothing to judge.
func (t *truth) empty() bool { return t.Each != "" && len(t.views[0].keys) == 0 }

// emptied words an empty `each` selection: damage where it once had objects,
// and blindness where it never did.
func (t *truth) emptied() standing {
	if t.hadObjects {
		return broken(finding{what: "no " + t.views[0].String() + " left", change: t.latest})
	}
	return blind("it never saw a " + t.views[0].String())
}

func (t *truth) finding() finding {
	of := t.views[0]
	if t.All != "" {
		return finding{what: of.count(len(of.keys)), which: Enumerate(of.names()), change: t.culprit}
	}
	names := slices.Sorted(maps.Values(t.failing))
	return finding{what: "false for " + of.count(len(names)), which: Enumerate(names), change: t.culprit}
}

// quantity is what a report plots.
func (t *truth) quantity() (string, int) {
	of := t.views[0]
	if t.All != "" {
		return of.plural(), len(of.keys)
	}
	return of.plural() + " that break it", len(t.failing)
}

// confirmed says whether the predicate is false on a fresh read too. Separate
// watches run out of step, so only a single selection is believed at once.
func (t *truth) confirmed(now time.Time, reread rereader) bool {
	if len(t.views) == 1 {
		return true
	}
	views := reread(t.views)
	if views == nil {
		return false
	}
	fresh := newTruth(t.Predicate, views)
	if t.Each != "" && t.culprit.before != nil {
		// Keep oldObject for the write under suspicion.
		fresh.pending[keyOf(t.culprit.latest())] = t.culprit
	}
	fresh.evaluate(now)
	return fresh.isFalse()
}

// rereader lists the selections of views anew. It returns nil if it cannot,
// having failed the arm.
type rereader func(views []*view) []*view
