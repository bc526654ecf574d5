package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/relapse/relapse/internal/kube/fieldpath"
	"github.com/relapse/relapse/internal/text/plaintext"
)

// comparison is one group of objects, in a run and without a fault.
type comparison struct {
	id        groupID
	got, want *group
	state     state
	// sample is any object of the group.
	sample Object
	// named lists the stable names of the resource, which a generated group leaves out.
	named []string
}

func compare(id groupID, got, want state, ids []groupID) comparison {
	c := comparison{id: id, got: got.groups[id], want: want.groups[id], state: got}
	c.sample = cmp.Or(c.got, c.want).objects[0]
	for _, other := range ids {
		if id.name == "" && other.name != "" && other.resource == id.resource && other.namespace == id.namespace {
			c.named = append(c.named, strconv.Quote(other.name))
		}
	}
	return c
}

// differences compares the state with the references'. counts is what extraWrites has found.
func (m *Model) differences(run Run, counts Symptoms) (all Symptoms) {
	stage := len(run.Stages) - 1
	got, want := m.stateAt(run, stage), m.states[stage]
	ids := groupsOf(got, want)
	for _, id := range ids {
		if m.varyingGroups[id] {
			continue
		}
		c := compare(id, got, want, ids)
		if c.got.size() != c.want.size() {
			all = append(all, c.number(counts.Has(createsKey+id.resource)))
			continue
		}
		all = append(all, c.fields(m)...)
		if behind := func(o Object) bool { return o.Behind }; slices.ContainsFunc(c.got.objects, behind) && !slices.ContainsFunc(c.want.objects, behind) {
			all = append(all, c.stale())
		}
	}
	return all
}

// subject reads "Job work", or "the Pods with generated names".
func (c comparison) subject() string {
	if c.id.name != "" {
		return c.sample.Kind + " " + c.id.name
	}
	return "the " + c.sample.Kind + " objects with generated names"
}

// list is CEL for the group's objects among those selected.
func (c comparison) list() string {
	if len(c.named) == 0 {
		return "objects"
	}
	return fmt.Sprintf("objects.filter(x, !(x.metadata.name in [%s]))", strings.Join(c.named, ", "))
}

func (c comparison) check(name, all string) *Check {
	return &Check{Name: name, Of: selectionOf(c.sample, c.id), All: all}
}

func selectionOf(o Object, id groupID) Selection {
	s := Selection{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: id.namespace, Name: id.name}
	if s.Namespace == fieldpath.Symbol("namespace") {
		s.Namespace = ""
	}
	return s
}

// number reports a group that has too many objects, or too few.
func (c comparison) number(createdTooOften bool) Symptom {
	got, want := c.got.size(), c.want.size()
	s := Symptom{Oracle: EndState, rank: rankExtraObject, Key: "more " + c.id.resource}
	test := "<="
	if got < want {
		s.rank, s.Key, test = rankMissingObject, "fewer "+c.id.resource, ">="
	}
	switch {
	case c.id.name == "":
		s.Text = fmt.Sprintf("there are %d %s where a fault-free run has %d", got, c.id.resource, want)
		if got == 1 {
			s.Text = fmt.Sprintf("there is 1 %s where a fault-free run has %d", c.sample.Kind, want)
		}
	case got < want:
		s.Text = c.subject() + " is missing"
	default:
		s.Text = c.subject() + " is there, and is not in a fault-free run"
	}
	s.Check = c.check(fmt.Sprintf("the number of %s is that of a fault-free run", c.id.resource), fmt.Sprintf("size(%s) %s %d", c.list(), test, want))
	if got < want {
		return s
	}
	if i := slices.IndexFunc(c.got.objects, func(o Object) bool { return o.Deleting && len(o.Finalizers) > 0 }); i >= 0 {
		s.Oracle, s.rank, s.Text = StuckFinalizer, rankStuck, c.stuck(c.got.objects[i])
	} else if createdTooOften {
		s.Oracle = ExtraCreate
	}
	return s
}

func (c comparison) stuck(o Object) string {
	return fmt.Sprintf("%s is being deleted, and keeps the finalizer %s", c.state.describe(o, 0), strings.Join(o.Finalizers, ", "))
}

// fields reports the paths whose values differ. Of a part that only one side has, it reports one.
func (c comparison) fields(m *Model) (all Symptoms) {
	for _, path := range pathsOf(c.got, c.want) {
		if text := path.String(); maps.Equal(c.got.at(text), c.want.at(text)) || m.masks(c.id.resource, path) {
			continue
		}
		s := c.field(path)
		if part, missing := c.onesided(path); part != nil && s.Check != nil && s.Oracle == EndState {
			s.OnlyATime = false
			s.Key, s.Text = "field "+c.id.resource+" "+part.String(), fmt.Sprintf("%s of %s is set, and is empty in a fault-free run", part, c.subject())
			if missing {
				s.Text = fmt.Sprintf("%s of %s is empty, and is set in a fault-free run", part, c.subject())
			}
			if all.Has(s.Key) {
				continue
			}
		}
		all = append(all, s)
	}
	return all
}

// onesided returns the largest struct or list of structs on a path that only one side has, if any.
func (c comparison) onesided(path fieldpath.Path) (part fieldpath.Path, missing bool) {
	for end := 2; end < len(path)-1 || end < len(path) && !path[end].Items; end++ {
		if got, want := c.got.hasUnder(path[:end]), c.want.hasUnder(path[:end]); got != want {
			return path[:end], want
		}
	}
	return nil, false
}

// field reports a path whose values differ.
func (c comparison) field(path fieldpath.Path) Symptom {
	text := path.String()
	got, want := c.got.at(text), c.want.at(text)
	s := Symptom{
		Oracle: EndState, rank: rankField, Key: "field " + c.id.resource + " " + text,
		Text: fmt.Sprintf("%s of %s has %s, where a fault-free run has %s", text, c.subject(), formatValues(got), formatValues(want)),
	}
	s.OnlyATime = path.Under("status") && !slices.ContainsFunc(slices.Concat(sortedValues(got), sortedValues(want)), func(v any) bool { return v != fieldpath.Symbol("time") })
	if n := len(path); n > 2 && path[n-2].By == "type" && path[n-3].Key == "conditions" {
		s.rank = rankCondition
	}
	if !path.Expressible() {
		return s
	}
	for _, value := range sortedValues(got) {
		if target, gone := c.state.deleted[fmt.Sprint(value)]; gone && want[value] == 0 {
			return c.dangling(path, target)
		}
	}
	// The value that is wanted says more than the one that was found.
	for _, value := range slices.Concat(sortedValues(want), sortedValues(got)) {
		f := fieldpath.Field{Path: path, Value: value}
		if wanted := countLike(want, value); wanted != countLike(got, value) {
			s.Check = c.check(fmt.Sprintf("%s of %s is as in a fault-free run", text, c.subject()), fmt.Sprintf("%s == %d", f.Count(c.list()), wanted))
			break
		}
	}
	return s
}

// countLike counts as the CEL of fieldpath does, to which a symbol is any text.
func countLike(counts map[any]int, value any) (n int) {
	for other, count := range counts {
		if _, isText := other.(string); other == value || isText && fieldpath.IsSymbolic(value) {
			n += count
		}
	}
	return n
}

func (c comparison) dangling(path fieldpath.Path, target Object) Symptom {
	f := fieldpath.Field{Path: path, Value: ""}
	check := c.check(fmt.Sprintf("%s of %s leads to a %s that exists", path, c.subject(), target.Kind),
		f.CountWhere(c.list(), `%[1]s != "" && !targets.exists(t, %[1]s in [t.metadata.name, t.metadata.uid])`)+" == 0")
	check.Targets = new(selectionOf(target, groupID{namespace: local(target.Namespace, c.state.namespace)}))
	return Symptom{
		Oracle: Dangling, rank: rankDangling, Key: "field " + c.id.resource + " " + path.String(), Check: check,
		Text: fmt.Sprintf("%s of %s refers to a %s that has been deleted", path, c.subject(), target.Kind),
	}
}

func (c comparison) stale() Symptom {
	return Symptom{
		Oracle: StaleStatus, rank: rankStale, Key: "behind " + c.id.resource,
		Text:  fmt.Sprintf("status.observedGeneration of %s stays behind its generation", c.subject()),
		Check: c.check("the status of "+c.subject()+" catches up", c.list()+".all(x, x.?status.?observedGeneration.orValue(x.metadata.generation) >= x.metadata.generation)"),
	}
}

func sortedValues(counts map[any]int) []any {
	return slices.SortedFunc(maps.Keys(counts), func(a, b any) int { return cmp.Compare(fieldpath.Format(a), fieldpath.Format(b)) })
}

func formatValues(counts map[any]int) string {
	var texts []string
	for _, value := range sortedValues(counts) {
		text := fieldpath.Format(value)
		if counts[value] > 1 {
			text += fmt.Sprintf(" (%d times)", counts[value])
		}
		texts = append(texts, text)
	}
	return cmp.Or(plaintext.Enumerate(texts), "no value")
}
