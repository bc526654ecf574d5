package oracle

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// Judge returns what is wrong with a run at its last stage, and was not without a fault.
func (m *Model) Judge(run Run) Symptoms {
	stage := len(run.Stages) - 1
	counts := m.extraWrites(run)
	all := slices.Concat(crashes(run), m.loops(run, true), m.rejections(run, true), m.differences(run, counts), counts, ownChecks(run), m.restartChanges(run))
	return atStage(slices.DeleteFunc(all, func(s Symptom) bool { return m.usual[s.Key] }), stage)
}

// Inspect returns what is wrong with a fault-free run that has ended, by the oracles
// that need nothing to compare with.
func (m *Model) Inspect(run Run) Symptoms {
	all := slices.Concat(crashes(run), m.loops(run, false), m.rejections(run, false), m.leftovers(run), ownChecks(run), m.restartChanges(run))
	return atStage(all, len(run.Stages)-1)
}

// Restless returns the symptoms that keep a fault-free run from going on to its next stage.
func Restless(run Run) Symptoms {
	return atStage(slices.Concat(crashes(run), (&Model{}).loops(run, false)), len(run.Stages)-1)
}

func atStage(all Symptoms, stage int) Symptoms {
	for i := range all {
		all[i].Stage = stage
	}
	return all.sorted()
}

// panicPattern matches what the Go runtime, client-go, controller-runtime and net/http print.
const panicPattern = `^panic: |Observed a panic|panic serving `

var panicLine = regexp.MustCompile(panicPattern)

// IsPanic says whether a line of a log reports a panic, recovered or not.
func IsPanic(line string) bool { return panicLine.MatchString(line) }

func crashes(run Run) (all Symptoms) {
	last := run.Stages[len(run.Stages)-1]
	if run.Restart != nil {
		last = *run.Restart
	}
	for _, name := range slices.Sorted(maps.Keys(last.Exits)) {
		all = append(all, Symptom{
			Oracle: Exit, rank: rankExit, Key: "exit " + name, Text: fmt.Sprintf("%s exits: %s", name, last.Exits[name]),
			Check: &Check{Name: name + " does not exit", Always: true, Of: Selection{Component: name}, All: "objects.all(x, x.exits == 0)"},
		})
	}
	for _, name := range slices.Sorted(maps.Keys(last.Panics)) {
		all = append(all, Symptom{
			Oracle: Panic, rank: rankPanic, Key: "panic " + name, Text: fmt.Sprintf("%s panics: %s", name, last.Panics[name]),
			Check: &Check{Name: name + " logs no panic", Always: true, Of: Selection{Log: name}, All: fmt.Sprintf("!objects.exists(x, x.text.matches(%q))", panicPattern)},
		})
	}
	return all
}

func ownChecks(run Run) (all Symptoms) {
	for _, c := range run.Broken {
		all = append(all, Symptom{Oracle: OwnCheck, rank: rankCheck, Key: "check " + c.Name, Text: fmt.Sprintf("the check %q breaks: %s", c.Name, c.Saw), Own: c.Name})
	}
	return all
}
