package oracle

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/kube/fieldpath"
)

var (
	word    = regexp.MustCompile(`[A-Za-z0-9][A-Za-z0-9-]*`)
	uid     = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	address = regexp.MustCompile(`\b\d{1,3}(\.\d{1,3}){3}\b`)
	clock   = regexp.MustCompile(`(^|-)\d{8,}(-|$)`)
)

// HasClock says whether a name may hold the time, which runs that follow each other closely can share.
func HasClock(name string) bool { return clock.MatchString(name) }

// known returns every object that a run has shown up to a stage, latest first.
func known(run Run, stage int) (objects []Object) {
	for _, s := range slices.Backward(run.Stages[:stage+1]) {
		objects = append(objects, s.Objects...)
		for _, e := range s.Trace {
			if e.Verb == apiproxy.Create && e.Succeeded() && e.UID != "" {
				objects = append(objects, Object{Resource: e.GroupResource(), APIVersion: e.APIVersion, Kind: e.Kind, Namespace: e.Namespace, Name: e.Name, UID: e.UID})
			}
		}
	}
	return objects
}

// names replaces what is random in one state by what it means. A generated name
// becomes its kind and its owner, so that links between objects can still be compared.
type names struct {
	model     *Model
	namespace string
	present   map[string]Object
	// symbols is by generated name, and by UID.
	symbols map[string]string
	// deleted is the objects that have gone, by their symbols.
	deleted map[string]Object
}

func (m *Model) namesIn(run Run, stage int) *names {
	n := &names{model: m, namespace: run.Namespace, present: map[string]Object{}, symbols: map[string]string{}, deleted: map[string]Object{}}
	// Objects of several kinds may share a name, so the order must not be left to chance.
	present := slices.SortedFunc(slices.Values(run.Stages[stage].Objects), func(a, b Object) int { return cmp.Compare(a.Resource, b.Resource) })
	for _, o := range present {
		n.present[o.UID] = o
	}
	for _, o := range present {
		n.add(o, n.describe(o, 0))
	}
	for _, o := range slices.SortedStableFunc(slices.Values(known(run, stage)), func(a, b Object) int { return cmp.Compare(a.Resource, b.Resource) }) {
		if _, there := n.present[o.UID]; !there {
			meaning := "a deleted " + o.Kind
			n.add(o, meaning)
			n.deleted[fieldpath.Symbol(meaning)], n.deleted[fieldpath.Symbol("UID of "+meaning)] = o, o
		}
	}
	return n
}

func (n *names) add(o Object, meaning string) {
	n.symbols[o.UID] = fieldpath.Symbol("UID of " + meaning)
	if n.generated(o) && n.symbols[o.Name] == "" {
		n.symbols[o.Name] = fieldpath.Symbol(meaning)
	}
}

func (n *names) generated(o Object) bool { return !n.model.stable[local(o.Name, n.namespace)] }

// local hides the run's namespace in a text.
func local(text, namespace string) string {
	return strings.ReplaceAll(text, namespace, fieldpath.Symbol("namespace"))
}

// describe reads "Job work", or "a Pod of Job work".
func (n *names) describe(o Object, depth int) string {
	const deepest = 10 // owners may form a cycle
	if !n.generated(o) {
		return o.Kind + " " + strings.ReplaceAll(o.Name, n.namespace, "NAMESPACE")
	}
	if owner, ok := n.present[o.OwnerUID]; ok && depth < deepest {
		return "a " + o.Kind + " of " + n.describe(owner, depth+1)
	}
	return "a " + o.Kind
}

func (n *names) text(text string) string {
	if symbol, ok := n.symbols[text]; ok {
		return symbol
	}
	text = word.ReplaceAllStringFunc(text, func(w string) string {
		if symbol, ok := n.symbols[w]; ok {
			return symbol
		} else if len(w) == 36 && uid.MatchString(w) {
			return fieldpath.Symbol("UID")
		}
		return w
	})
	return local(address.ReplaceAllLiteralString(text, fieldpath.Symbol("address")), n.namespace)
}

func (n *names) field(f fieldpath.Field) fieldpath.Field {
	f.Path = slices.Clone(f.Path)
	for i, s := range f.Path {
		if f.Path[i].Key = n.text(s.Key); s.Items && fieldpath.IsSymbolic(f.Path[i].Key) {
			f.Path[i] = fieldpath.Step{Items: true}
		}
	}
	if text, ok := f.Value.(string); ok {
		f.Value = n.text(text)
	}
	return f
}
