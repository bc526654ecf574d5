// Package reports holds the run record (run.json) and its renderings. It knows
// nothing of clusters: everything comes from the record.
package reports

import "time"

// Format is the version of run.json that this release writes.
const Format = 1

// Run is the record of one invocation.
type Run struct {
	Format    int               `json:"format"`
	ID        string            `json:"id"`
	StartedAt time.Time         `json:"startedAt"`
	Meta      map[string]string `json:"meta"`
	// Version is the release of relapse that wrote the record.
	Version string `json:"version,omitempty"`
	Shard   *Shard `json:"shard,omitempty"`
	// Interrupted says that the run was stopped before it had finished.
	Interrupted bool `json:"interrupted,omitempty"`
	// Errors are failures that belong to no one result, such as what the
	// clean-up left behind.
	Errors []string `json:"errors,omitempty"`
	// Merged lists the runs that a merged record was made of, without their
	// results and tests.
	Merged []Run `json:"merged,omitempty"`
	// Tests are the cases of JUnit files that were merged in.
	Tests   []Test   `json:"tests,omitempty"`
	Results []Result `json:"results"`
}

// Test is a case from a JUnit file.
type Test struct {
	Class string `json:"class,omitempty"`
	Name  string `json:"name"`
	// Outcome is passed, failed, error, skipped, or flaky: passed on a rerun.
	Outcome string  `json:"outcome"`
	Message string  `json:"message,omitempty"`
	Text    string  `json:"text,omitempty"`
	Seconds float64 `json:"seconds"`
	// From is the index of the test's own run in Run.Merged.
	From int `json:"from,omitempty"`
}

// Shard says which part of a split run a record holds.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
	// Plan is a digest of the whole run's work, the same in all of its shards.
	Plan string `json:"plan"`
}

// Verdict is the outcome of one experiment.
type Verdict string

// The five verdicts.
const (
	Held         Verdict = "held"
	Regressed    Verdict = "regressed"
	Inconclusive Verdict = "inconclusive"
	Error        Verdict = "error"
	Skipped      Verdict = "skipped"
)

// Result is one repetition of one scenario, in one region and one variant.
type Result struct {
	Scenario string   `json:"scenario"`
	Summary  string   `json:"summary,omitempty"`
	Incident string   `json:"incident,omitempty"`
	Labels   []string `json:"labels,omitempty"`
	// Source is the scenario's file, and empty for the built-in catalog.
	Source string `json:"source,omitempty"`
	Digest string `json:"digest"`
	Target string `json:"target"`
	Region string `json:"region"`
	// Variant is set in a run over several versions or values of a param.
	Variant Variant `json:"variant,omitempty"`
	// Subject is the component whose behaviour makes the damage, if the scenario
	// names one. Its version is empty if no arm got far enough to learn it.
	Subject *Component `json:"subject,omitempty"`
	// Repetition counts from 0.
	Repetition int               `json:"repetition"`
	Seed       int64             `json:"seed"`
	Params     map[string]string `json:"params"`
	// Components are the guarded arm's.
	Components []Component `json:"components"`
	Verdict    Verdict     `json:"verdict"`
	Reason     string      `json:"reason"`
	Controlled bool        `json:"controlled"`
	StartedAt  time.Time   `json:"startedAt,omitzero"`
	Seconds    float64     `json:"seconds"`
	// Explore and Rerun are shell commands that reopen and repeat the result.
	Explore string `json:"explore,omitempty"`
	Rerun   string `json:"rerun,omitempty"`
	// FailedArm names the arm that did not go as it should, if there is one.
	FailedArm string `json:"failedArm,omitempty"`
	// Guard and Remedy are what --guard and --remedy put on trial.
	Guard  string `json:"guard,omitempty"`
	Remedy string `json:"remedy,omitempty"`
	// Notes are what a reader should know whatever the verdict, such as a step that
	// failed in a way that mayFail allows.
	Notes []string `json:"notes,omitempty"`
	// From is the index of the result's own run in Run.Merged.
	From int   `json:"from,omitempty"`
	Arms []Arm `json:"arms"`
}

// Component is one part of an arm's environment, real or simulated, such as the API server.
type Component struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Real    bool   `json:"real"`
}

// The names of the two arms.
const (
	Control = "control"
	Guarded = "guarded"
)

// Arm is one side of an experiment. Its times are seconds since it began.
type Arm struct {
	Name       string      `json:"name"`
	Seconds    float64     `json:"seconds"`
	Components []Component `json:"components,omitempty"`
	// Kubernetes is the version that the arm began on. Components has those at its end.
	Kubernetes string `json:"kubernetes,omitempty"`
	// Dir holds the arm's events, logs and dump, relative to run.json.
	Dir    string  `json:"dir,omitempty"`
	Phases []Phase `json:"phases,omitempty"`
	Checks []Check `json:"checks"`
	// Events is the timeline: a bounded selection of events.jsonl in Dir.
	Events []Event `json:"events,omitempty"`
}

// Phase is one stage of an arm: provision, setup, guard, baseline, fault, remedy,
// exercise, watch or clean-up.
type Phase struct {
	Name    string  `json:"name"`
	At      float64 `json:"at"`
	Seconds float64 `json:"seconds"`
}

// State is how a check ended.
type State string

// A blind check could not observe what it needed, so it neither passed nor failed.
const (
	StateHeld   State = "held"
	StateBroken State = "broken"
	StateBlind  State = "blind"
)

// Check is the outcome of one check in one arm.
type Check struct {
	Name string `json:"name"`
	// Keep is true for a keep check, and false for an expect check.
	Keep        bool  `json:"keep,omitempty"`
	State       State `json:"state"`
	Evaluations int   `json:"evaluations"`
	// Saw says what broke the check, or why it was blind.
	Saw string `json:"saw,omitempty"`
	// Quantity names what Series counts, such as "Machines".
	Quantity string  `json:"quantity,omitempty"`
	Series   []Point `json:"series,omitempty"`
	Change   *Change `json:"change,omitempty"`
}

// Point is the value of the watched quantity from the time At until the next Point.
type Point struct {
	At    float64 `json:"at"`
	Value int     `json:"value"`
}

// Change is the write that broke a check. Before and After are YAML; Before is
// empty for a new object and After for a deleted one.
type Change struct {
	Object string `json:"object"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// EventKind classifies the events of an arm.
type EventKind string

// The kinds of event.
const (
	EventStep      EventKind = "step"
	EventFault     EventKind = "fault"
	EventViolation EventKind = "violation"
	EventRemedy    EventKind = "remedy"
	EventRecovery  EventKind = "recovery"
	EventARM       EventKind = "arm-call"
	EventNote      EventKind = "note"
)

// Event is one thing that happened in an arm.
type Event struct {
	At   float64   `json:"at"`
	Kind EventKind `json:"kind"`
	Text string    `json:"text"`
}
