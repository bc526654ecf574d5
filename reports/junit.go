package reports

import (
	"fmt"
	"io"
	"strings"

	"github.com/relapse/relapse/internal/results/junit"
)

// writeJUnit makes a suite of each source run. The suite names its run, so that a
// reader of both this file and run.json does not count its results twice.
func (r Run) writeJUnit(w io.Writer, missingShards []string) error {
	sources := r.sources()
	suites := make([]junit.Suite, len(sources))
	for i, source := range sources {
		suites[i] = junit.Suite{Name: "relapse", Timestamp: source.StartedAt, Properties: map[string]string{junit.RunProperty: source.ID}}
		for key, value := range source.Meta {
			suites[i].Properties["meta."+key] = value
		}
	}
	for _, result := range r.Results {
		suites[result.From].Cases = append(suites[result.From].Cases, result.junitCase())
	}
	for _, t := range r.Tests {
		suites[t.From].Name = "tests"
		suites[t.From].Cases = append(suites[t.From].Cases, junit.Case{
			Class: t.Class, Name: t.Name, Seconds: t.Seconds, Outcome: junit.Outcome(t.Outcome), Message: t.Message, Text: t.Text,
		})
	}
	for i, source := range sources {
		// Without this case, a run that was cut short would show as all green.
		if trouble := source.trouble(); len(trouble) > 0 {
			suites[i].Cases = append(suites[i].Cases, junit.Case{
				Class: "relapse", Name: "the run finishes and cleans up", Outcome: junit.Errored,
				Message: trouble[0], Text: strings.Join(trouble, "\n"),
			})
		}
	}
	if len(missingShards) > 0 {
		suites[0].Cases = append(suites[0].Cases, junit.Case{
			Class: "relapse", Name: "every shard is there", Outcome: junit.Errored,
			Message: missingShards[0], Text: strings.Join(missingShards, "\n"),
		})
	}
	return junit.Write(w, "relapse", suites...)
}

// trouble lists what went wrong outside of any result.
func (r Run) trouble() []string {
	if r.Interrupted {
		return append([]string{"the run was interrupted, so results are missing"}, r.Errors...)
	}
	return r.Errors
}

func (r Result) junitCase() junit.Case {
	c := junit.Case{Class: "relapse." + r.Target, Name: r.Scenario, Seconds: r.Seconds, Outcome: junit.Passed}
	if r.Region != "" {
		c.Name += " in " + r.Region
	}
	if len(r.Variant) > 0 {
		c.Name += " [" + r.Variant.String() + "]"
	}
	if name := r.model(); name != "" {
		c.Output = "The subject, " + name + ", is a model, so this result says nothing of the real one."
	}
	if r.Repetition > 0 {
		c.Name += fmt.Sprintf(" #%d", r.Repetition+1)
	}
	switch r.Verdict {
	case Held:
		return c
	case Regressed:
		c.Outcome = junit.Failed
	case Skipped:
		c.Outcome = junit.Skipped
	default:
		c.Outcome = junit.Errored
	}
	c.Type, c.Message, c.Text = string(r.Verdict), r.Reason, r.Text(false)
	return c
}
