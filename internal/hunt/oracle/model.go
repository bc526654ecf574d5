package oracle

import (
	"maps"
	"slices"

	"github.com/relapse/relapse/internal/kube/fieldpath"
)

// Model is what the fault-free runs have in common.
type Model struct {
	// References all have the same stages.
	References []Run

	// stable holds the names that every reference has.
	stable map[string]bool
	// states is the first reference, by stage.
	states []state
	// varyingGroups and varyingFields differed between references.
	varyingGroups map[groupID]bool
	varyingFields map[place]bool
	// openMaps had keys of their own in several references. steadyFields never differed.
	openMaps, steadyFields map[place]bool
	// usual holds the keys of what is wrong without any fault.
	usual map[string]bool
}

// place is a path in any object of a resource.
type place struct{ resource, path string }

// Learn masks what differs between the references, and nothing else.
func Learn(references []Run) *Model {
	m := &Model{
		References: references, stable: stableNames(references), usual: map[string]bool{},
		varyingGroups: map[groupID]bool{}, varyingFields: map[place]bool{}, openMaps: map[place]bool{}, steadyFields: map[place]bool{},
	}
	for stage := range references[0].Stages {
		states := make([]state, len(references))
		for i, run := range references {
			states[i] = m.stateAt(run, stage)
		}
		m.states = append(m.states, states[0])
		for _, id := range groupsOf(states...) {
			m.learnGroup(id, states)
		}
	}
	for _, run := range references {
		symptoms := m.Inspect(run)
		// What a mere restart changes, a crash changes too.
		if last := len(run.Stages) - 1; run.Restart != nil {
			run.Stages = append(slices.Clone(run.Stages[:last]), *run.Restart)
			symptoms = append(symptoms, m.differences(run, nil)...)
		}
		for _, s := range symptoms {
			m.usual[s.Key] = true
		}
	}
	return m
}

func stableNames(references []Run) map[string]bool {
	runs, stable := map[string]int{}, map[string]bool{}
	for _, run := range references {
		seen := map[string]bool{}
		for _, o := range known(run, len(run.Stages)-1) {
			name := local(o.Name, run.Namespace)
			if !seen[name] {
				seen[name] = true
				runs[name]++
			}
			// The name of an object without an owner is the workload's choice, whatever it looks like.
			stable[name] = runs[name] == len(references) && (o.OwnerUID == "" && o.Fields != nil || !HasClock(name)) || stable[name]
		}
	}
	return stable
}

func (m *Model) learnGroup(id groupID, states []state) {
	groups := make([]*group, len(states))
	for i, s := range states {
		groups[i] = s.groups[id]
	}
	if slices.ContainsFunc(groups, func(g *group) bool { return g.size() != groups[0].size() }) {
		m.varyingGroups[id] = true
		return
	}
	// holders is, for each start of a path, the references that have it.
	holders := map[string]map[int]bool{}
	paths := pathsOf(groups...)
	for _, path := range paths {
		text := path.String()
		for i, g := range groups {
			for end := 1; end <= len(path) && g.at(text) != nil; end++ {
				note(holders, path[:end].String(), i)
			}
		}
	}
	m.learnOpenMaps(id.resource, paths, holders)
	for _, path := range paths {
		text := path.String()
		if !slices.ContainsFunc(groups, func(g *group) bool { return !maps.Equal(g.at(text), groups[0].at(text)) }) {
			m.steadyFields[place{id.resource, text}] = true
		} else if len(holders[text]) > 1 || !m.masks(id.resource, path) {
			m.varyingFields[place{id.resource, text}] = true
		}
	}
}

// learnOpenMaps finds the maps whose keys are random, which no mask of a single path would cover.
func (m *Model) learnOpenMaps(resource string, paths []fieldpath.Path, holders map[string]map[int]bool) {
	ownKeys := map[string]map[int]bool{}
	for _, path := range paths {
		for end := 2; end <= len(path); end++ {
			if runs := holders[path[:end].String()]; len(runs) == 1 {
				for i := range runs {
					note(ownKeys, path[:end-1].String(), i)
				}
				break
			}
		}
	}
	for parent, runs := range ownKeys {
		if len(runs) > 1 {
			m.openMaps[place{resource, parent}] = true
		}
	}
}

func note(sets map[string]map[int]bool, key string, member int) {
	if sets[key] == nil {
		sets[key] = map[int]bool{}
	}
	sets[key][member] = true
}

func (m *Model) masks(resource string, path fieldpath.Path) bool {
	at := place{resource, path.String()}
	if m.varyingFields[at] || m.steadyFields[at] {
		return m.varyingFields[at]
	}
	for end := range path {
		if m.openMaps[place{resource, path[:end].String()}] {
			return true
		}
	}
	return false
}

// Masked lists what is not compared, since it differed between fault-free runs.
func (m *Model) Masked() []string {
	masked := []string{}
	for id := range m.varyingGroups {
		if id.name == "" {
			masked = append(masked, id.resource+": all with generated names, as their number varies")
		} else {
			masked = append(masked, id.resource+": "+id.name+", which is not always there")
		}
	}
	for at := range m.varyingFields {
		masked = append(masked, at.resource+": "+at.path)
	}
	for at := range m.openMaps {
		masked = append(masked, at.resource+": new keys of "+at.path)
	}
	slices.Sort(masked)
	return slices.Compact(masked)
}

// Usual lists the symptoms that no plan is blamed for.
func (m *Model) Usual() (usual []string) {
	for _, key := range slices.Sorted(maps.Keys(m.usual)) {
		usual = append(usual, key+" (seen without a fault, or after a mere restart)")
	}
	return usual
}

// Stable says whether every reference has an object of that name, in any namespace of a run.
func (m *Model) Stable(name string) bool { return m.stable[name] }

// Comparable says whether the workload leaves any object that is the same in every reference.
func (m *Model) Comparable() bool {
	before := m.states[0].groups
	for _, s := range m.states[1:] {
		for id, g := range s.groups {
			if !m.varyingGroups[id] && (before[id].size() != g.size() || !slices.EqualFunc(pathsOf(g), pathsOf(before[id]), slices.Equal)) {
				return true
			}
		}
	}
	return len(m.varyingGroups) == 0
}
