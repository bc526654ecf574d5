package hunt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// workload is a scenario's steps, in the stages by which hunt plays and judges them.
type workload struct {
	// once is the start of setup, up to its last step that cannot be repeated in one
	// world, such as one that adds a pool.
	once []yamlfile.Node
	// stages has the rest of setup first.
	stages []stage
}

// stage is a step of the exercise, and the waits that follow it.
type stage struct{ steps, waits []yamlfile.Node }

func newWorkload(s *scenario.Scenario) workload {
	setup := slices.Concat(s.Setup, s.Guard)
	split := len(setup)
	for split > 0 && repeatable(setup[split-1]) {
		split--
	}
	w := workload{once: setup[:split], stages: []stage{{steps: setup[split:]}}}
	for _, n := range s.Exercise {
		if kind, _ := kindOf(n); kind != "wait" {
			w.stages = append(w.stages, stage{steps: []yamlfile.Node{n}})
		} else {
			last := &w.stages[len(w.stages)-1]
			last.waits = append(last.waits, n)
		}
	}
	return w
}

func kindOf(step yamlfile.Node) (kind string, fields yamlfile.Node) {
	for key, value := range step.Without("mayFail").Without("id").Pairs() {
		return key.Value, value
	}
	return "", fields
}

// repeatable says that deleting objects undoes all that a step has done. Whether it
// really has is checked after each run.
func repeatable(step yamlfile.Node) bool {
	kind, _ := kindOf(step)
	return slices.Contains([]string{"apply", "patch", "delete", "wait", "waitQuiet", "run", "restartController"}, kind)
}

// repeatable says that one world will do for many runs.
func (w workload) repeatable() bool {
	return !slices.ContainsFunc(w.stages[1:], func(s stage) bool { return len(s.steps) > 0 && !repeatable(s.steps[0]) })
}

func (w workload) steps() int { return len(w.stages) - 1 }

// pick returns the setup and those of the steps, from 1.
func pick[T any](stages []T, steps []int) []T {
	picked := []T{stages[0]}
	for _, step := range steps {
		picked = append(picked, stages[step])
	}
	return picked
}

func (w workload) only(steps []int) workload { return workload{w.once, pick(w.stages, steps)} }

// String reads "patch Deployment web". It cuts nothing short, since it has yet to be redacted.
func (s stage) String() string {
	if len(s.steps) == 0 {
		return "nothing"
	}
	kind, fields := kindOf(s.steps[0])
	text := func(path ...string) string {
		n := fields
		for _, key := range path {
			if n, _ = n.Get(key); n.IsNull() {
				return ""
			}
		}
		return n.Value
	}
	words := []string{kind, text("file"), text("name"), cmp.Or(text("of", "kind"), text("object", "kind")), cmp.Or(text("of", "name"), text("of", "selector"), text("object", "metadata", "name"))}
	if merge, ok := fields.Get("merge"); ok {
		words = append(words, asJSON(merge))
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}
