package oracle

import (
	"cmp"
	"slices"
)

// Name names an oracle.
type Name string

// The oracles.
const (
	Exit           Name = "exit"
	Panic          Name = "panic"
	EndlessWrites  Name = "endless-writes"
	StuckFinalizer Name = "stuck-finalizer"
	Dangling       Name = "dangling-reference"
	EndState       Name = "end-state"
	ExtraCreate    Name = "extra-create"
	ExtraDelete    Name = "extra-delete"
	StaleStatus    Name = "stale-status"
	RejectedWrites Name = "rejected-writes"
	RestartChanges Name = "restart-changes"
	OwnCheck       Name = "check"
)

// rank orders symptoms: the first is what a finding is named after and checks for.
// Lasting damage comes before counts, since a fixed controller may well take a detour.
type rank int

const (
	rankExit rank = iota
	rankPanic
	rankEndless
	rankStuck
	rankExtraObject
	rankMissingObject
	rankDangling
	rankField
	rankStale
	rankRejected
	rankCreates
	rankDeletes
	rankCheck
	rankCondition
	rankRestart
)

// Symptom is one thing that is wrong with a run.
type Symptom struct {
	Oracle Name
	// Key is the same wherever the same thing is wrong: it names a resource and a path, and no object.
	Key  string
	Text string
	// Stage is where it was seen.
	Stage int
	// Check breaks in a run that has the symptom. It is nil for a check of the
	// scenario's own, and where CEL cannot tell.
	Check *Check
	// Own names the scenario's check, for OwnCheck.
	Own string
	// OnlyATime says that all that differs is whether a status has a timestamp.
	OnlyATime bool

	rank rank
}

// Check is what a scenario needs in order to see a symptom.
type Check struct {
	Name string
	// Always says that it must never be false. Any other must come true in the end.
	Always bool
	Of     Selection
	// Targets is a further selection, by that name in the CEL.
	Targets *Selection
	// All is CEL over objects.
	All string
	// Describe, if set, is CEL that says what was seen.
	Describe string
}

// Selection is that of a scenario file.
type Selection struct {
	APIVersion string `yaml:"apiVersion,omitempty"`
	Kind       string `yaml:"kind,omitempty"`
	Namespace  string `yaml:"namespace,omitempty"`
	Name       string `yaml:"name,omitempty"`
	Component  string `yaml:"component,omitempty"`
	Log        string `yaml:"log,omitempty"`
	Writes     string `yaml:"writes,omitempty"`
}

// Final says that no waiting can take the symptom away.
func (s Symptom) Final() bool {
	return slices.Contains([]rank{rankExit, rankPanic, rankCreates, rankDeletes, rankCheck, rankRestart}, s.rank)
}

// Repeats says that the symptom is a count of writes, which stays too high even if they stop later.
func (s Symptom) Repeats() bool { return s.Oracle == EndlessWrites || s.Oracle == RejectedWrites }

// Minor says that the symptom is no more than a condition with another status.
func (s Symptom) Minor() bool { return s.rank == rankCondition }

// Symptoms are in order, the most telling first.
type Symptoms []Symptom

func (all Symptoms) sorted() Symptoms {
	slices.SortStableFunc(all, func(a, b Symptom) int { return cmp.Compare(a.rank, b.rank) })
	return all
}

// Find returns the symptom with that key.
func (all Symptoms) Find(key string) (Symptom, bool) {
	if i := slices.IndexFunc(all, func(s Symptom) bool { return s.Key == key }); i >= 0 {
		return all[i], true
	}
	return Symptom{}, false
}

// Has says whether there is a symptom with that key.
func (all Symptoms) Has(key string) bool {
	_, found := all.Find(key)
	return found
}

// Lead returns the first symptom that a scenario can check for, or else the first.
func (all Symptoms) Lead() Symptom {
	return all[max(0, slices.IndexFunc(all, func(s Symptom) bool { return s.Check != nil || s.Own != "" }))]
}

// SameBug says whether two runs show one bug: each has the symptom that leads the other.
func SameBug(a, b Symptoms) bool {
	return len(a) > 0 && len(b) > 0 && a.Has(b.Lead().Key) && b.Has(a.Lead().Key)
}
