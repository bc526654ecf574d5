package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/component/apitrace"
	"github.com/relapse/relapse/internal/hunt/oracle"
	"github.com/relapse/relapse/internal/kube/fieldpath"
)

// moment is a request or an event that every reference has, and what finds it again.
type moment struct {
	Trigger
	entry apitrace.Entry
	// cause is the subject's write that an event reports, if it is one.
	cause *apitrace.Entry
}

// change is a value that an entry has gained or lost. The zero change matches any entry.
type change struct {
	field fieldpath.Field
	lost  bool
}

func (c change) String() string {
	switch {
	case c.field.Path == nil:
		return ""
	case c.lost && fieldpath.IsSymbolic(c.field.Value):
		return "clears " + c.field.Path.String()
	case c.lost:
		return fmt.Sprintf("removes %s from %s", fieldpath.Format(c.field.Value), c.field.Path)
	case fieldpath.IsSymbolic(c.field.Value):
		return "sets " + c.field.Path.String()
	}
	return fmt.Sprintf("sets %s to %s", c.field.Path, fieldpath.Format(c.field.Value))
}

func (c change) cel() string {
	if c.field.Path == nil {
		return ""
	}
	test := map[bool]string{false: ">", true: "<"}[c.lost]
	return fmt.Sprintf("%s %s %s", c.field.Count("[object]"), test, c.field.Count("[oldObject]"))
}

// changesOf lists the ways to recognise an entry, the sturdiest first: a text may be
// random in a way that a few runs on one control plane do not show.
func changesOf(e apitrace.Entry, namespace string) []change {
	var exact, texts, removals []change
	// gained is how many more texts each path has than before.
	gained, paths := map[string]int{}, map[string]fieldpath.Path{}
	for sign, fields := range map[int][]fieldpath.Field{1: e.Added, -1: e.Removed} {
		for _, f := range fields {
			text, isText := f.Value.(string)
			f.Path = anyName(f.Path)
			path := f.Path.String()
			if !f.Path.Expressible() || strings.Contains(path, namespace) || f.Path.Under("status", "observedGeneration") {
				continue
			}
			if isText {
				gained[path], paths[path] = gained[path]+sign, f.Path
			}
			switch c := (change{f, sign < 0}); {
			case fieldpath.IsSymbolic(text) || strings.Contains(text, namespace) || len(text) > 60 || oracle.HasClock(text):
			case c.lost:
				removals = append(removals, c)
			case isText:
				texts = append(texts, c)
			default:
				exact = append(exact, c)
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(gained)) {
		if gained[path] != 0 {
			exact = append(exact, change{fieldpath.Field{Path: paths[path], Value: fieldpath.Symbol("any")}, gained[path] < 0})
		}
	}
	return slices.Concat(exact, texts, removals, []change{{}})
}

// anyName widens a path to all items of a list, where it picks one by a name that may be generated.
func anyName(path fieldpath.Path) fieldpath.Path {
	path = slices.Clone(path)
	for i, step := range path {
		if step.By == "name" {
			path[i] = fieldpath.Step{Items: true}
		}
	}
	return path
}

// matchesOf calls visit for each entry that a fault would count, with the triggers
// that match it. Their Skip is how many entries they have matched before.
func matchesOf(m *oracle.Model, run oracle.Run, stage int, visit func(apitrace.Entry, []Trigger, []change)) (totals map[Trigger]int) {
	totals = map[Trigger]int{}
	delivered := map[string]bool{}
	for _, e := range run.Stages[stage].Trace {
		// An event may reach a subject on two watches.
		event := e.Client + string(e.Event) + e.UID + e.Version
		if e.Event == "" && !e.Succeeded() || e.Event != "" && (e.Name == "" || delivered[event]) {
			continue
		}
		delivered[event] = true
		base := Trigger{Client: e.Client, Verb: e.Verb, Resource: e.GroupResource()}
		if e.Event == "" {
			base.Subresource = cmp.Or(e.Subresource, apiproxy.NoSubresource)
		}
		var triggers []Trigger
		var changes []change
		counted := map[Trigger]bool{}
		for _, c := range changesOf(e, run.Namespace) {
			// The name is left out where the change alone will do.
			for _, name := range []string{"", e.Name} {
				t := base
				if t.ObjectName, t.Change = name, c.String(); counted[t] || name != "" && !m.Stable(name) {
					continue
				}
				counted[t] = true
				totals[t]++
				t.Skip = totals[t] - 1
				triggers, changes = append(triggers, t), append(changes, c)
			}
		}
		visit(e, triggers, changes)
	}
	return totals
}

// momentsOf lists what happens in a stage of every reference. Of siblings that go
// through the same change, it keeps the first and the last.
func momentsOf(m *oracle.Model, stage int) []moment {
	var totals []map[Trigger]int
	for _, run := range m.References[1:] {
		totals = append(totals, matchesOf(m, run, stage, func(apitrace.Entry, []Trigger, []change) {}))
	}
	causes := map[string]*apitrace.Entry{}
	for _, e := range m.References[0].Stages[stage].Trace {
		if e.Verb.IsWrite() && e.Changes() {
			causes[e.UID+e.Version] = &e
		}
	}
	var order []string
	alike := map[string][]moment{}
	matchesOf(m, m.References[0], stage, func(e apitrace.Entry, triggers []Trigger, changes []change) {
		best := sturdiest(triggers, totals)
		if best < 0 || !e.Changes() && e.Verb != apiproxy.Get && e.Verb != apiproxy.List {
			return
		}
		found := moment{triggers[best], e, causes[e.UID+e.Version]}
		found.When = changes[best].cel()
		key := signature(m, e, changes)
		if alike[key] == nil {
			order = append(order, key)
		}
		alike[key] = append(alike[key][:min(1, len(alike[key]))], found)
	})
	var moments []moment
	for _, key := range order {
		moments = append(moments, alike[key]...)
	}
	return moments
}

// sturdiest picks, of the triggers that fire in every other reference, the first
// of those that must let the fewest matches pass.
func sturdiest(triggers []Trigger, totals []map[Trigger]int) int {
	best := -1
	for i, t := range triggers {
		skip := t.Skip
		t.Skip = 0
		everywhere := !slices.ContainsFunc(totals, func(total map[Trigger]int) bool { return total[t] <= skip })
		if everywhere && (best < 0 || skip < triggers[best].Skip) {
			best = i
		}
	}
	return best
}

func signature(m *oracle.Model, e apitrace.Entry, changes []change) string {
	parts := []string{e.Client, string(e.Verb), string(e.Event), e.GroupResource(), e.Subresource}
	if m.Stable(e.Name) && e.Verb != apiproxy.Get {
		parts = append(parts, strings.TrimRight(e.Name, "0123456789")) // web-0 and web-1 are siblings
	}
	for _, c := range changes {
		if fieldpath.IsSymbolic(c.field.Value) || !m.Stable(e.Name) {
			parts = append(parts, c.field.Path.String())
		} else {
			parts = append(parts, c.String())
		}
	}
	return strings.Join(parts, " ")
}
