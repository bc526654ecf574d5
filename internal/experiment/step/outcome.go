package step

import "github.com/relapse/relapse/internal/experiment/observe"

// KeepOutput asks the step that is about to run for what its command prints.
func KeepOutput(a *Arm) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.report.Output = &observe.Output{}
}

// Output returns what the running step should run its command with. It is nil,
// and keeps nothing, unless the step has an id.
func Output(a *Arm) *observe.Output {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.report.Output
}

// SetOutcome says how the step with that id has ended.
func SetOutcome(a *Arm, id string, outcome observe.StepOutcome) {
	object := outcome.Object(id)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.outcomes[id] = object
}

func outcome(a *Arm, id string) map[string]any {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.outcomes[id]
}
