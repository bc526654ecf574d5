// Package junit writes JUnit XML that the strictest readers accept, and reads
// what other tools write.
package junit

import "time"

// Suite is a group of cases.
type Suite struct {
	Name string
	// Timestamp is zero where it is unknown.
	Timestamp  time.Time
	Properties map[string]string
	Cases      []Case
}

// Outcome is how a case ended.
type Outcome string

// Failed is a broken expectation, Errored a fault of the harness, and Flaky a
// pass that took more than one attempt.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Errored Outcome = "error"
	Skipped Outcome = "skipped"
	Flaky   Outcome = "flaky"
)

// Case is one test.
type Case struct {
	Class   string
	Name    string
	Seconds float64
	Outcome Outcome
	// Type sorts a case that did not pass, Message gives its cause in a line,
	// and Text in full.
	Type    string
	Message string
	Text    string
	// Output is shown whatever the outcome. It is written, and never read.
	Output string
}

// RunProperty marks a suite that relapse wrote. It holds the id of the run
// that the suite was rendered from.
const RunProperty = "relapse.run"

// SuiteCase names the case that stands for a failure of a whole suite, such as
// one that did not compile. Nobody knows which tests that suite would have run.
const SuiteCase = "(suite)"
