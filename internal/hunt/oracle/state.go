package oracle

import (
	"cmp"
	"maps"
	"slices"

	"github.com/relapse/relapse/internal/kube/fieldpath"
)

// groupID names an object with a stable name or, without a name, all the objects
// of a resource whose names are generated. The namespace of the run is a symbol.
type groupID struct{ resource, namespace, name string }

func (a groupID) compare(b groupID) int {
	return cmp.Or(cmp.Compare(a.resource, b.resource), cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
}

// group holds the values of its objects as one multiset, as siblings have no order.
type group struct {
	objects []Object
	// values is by path.
	values map[string]*values
}

type values struct {
	path   fieldpath.Path
	counts map[any]int
}

func (g *group) size() int {
	if g == nil {
		return 0
	}
	return len(g.objects)
}

func (g *group) at(path string) map[any]int {
	if g == nil || g.values[path] == nil {
		return nil
	}
	return g.values[path].counts
}

func (g *group) hasUnder(part fieldpath.Path) bool {
	for _, v := range g.values {
		if len(v.path) >= len(part) && slices.Equal(v.path[:len(part)], part) {
			return true
		}
	}
	return false
}

// state is a cluster at the end of a stage, with nothing random left in it that has a meaning.
type state struct {
	*names
	groups map[groupID]*group
}

func (m *Model) stateAt(run Run, stage int) state {
	s := state{m.namesIn(run, stage), map[groupID]*group{}}
	for _, o := range run.Stages[stage].Objects {
		id := s.idOf(o)
		if s.groups[id] == nil {
			s.groups[id] = &group{values: map[string]*values{}}
		}
		g := s.groups[id]
		g.objects = append(g.objects, o)
		for _, f := range o.Fields {
			f = s.field(f)
			path := f.Path.String()
			if g.values[path] == nil {
				g.values[path] = &values{f.Path, map[any]int{}}
			}
			g.values[path].counts[f.Value]++
		}
	}
	return s
}

func (s state) idOf(o Object) groupID {
	id := groupID{resource: o.Resource, namespace: local(o.Namespace, s.namespace)}
	if !s.generated(o) {
		id.name = local(o.Name, s.namespace)
	}
	return id
}

// groupsOf lists the groups that any of the states has.
func groupsOf(states ...state) []groupID {
	all := map[groupID]*group{}
	for _, s := range states {
		maps.Copy(all, s.groups)
	}
	return slices.SortedFunc(maps.Keys(all), groupID.compare)
}

// pathsOf lists the paths that any of the groups has.
func pathsOf(groups ...*group) []fieldpath.Path {
	all := map[string]*values{}
	for _, g := range groups {
		if g != nil {
			maps.Copy(all, g.values)
		}
	}
	var paths []fieldpath.Path
	for _, text := range slices.Sorted(maps.Keys(all)) {
		paths = append(paths, all[text].path)
	}
	return paths
}
