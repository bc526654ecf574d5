package harness

import (
	"os"
	"strings"

	"github.com/google/shlex"

	"github.com/relapse/relapse/reports"
)

// learnSecrets registers what is known to be secret before anything runs, so that
// it is masked from the first line of output on.
func (h *Harness) learnSecrets() {
	s, secrets := h.settings, &h.Engine.Secrets
	secrets.Add(s.ARMToken)
	secrets.AddEnvironment(os.Environ())
	for _, pairs := range []Pairs{s.Set, s.Meta} {
		for name, value := range pairs {
			secrets.AddNamed(name, value)
		}
	}
	for _, job := range h.FirstJobs() {
		for _, guarded := range []bool{true, false} {
			for name, value := range job.Scenario.ArmParams(job.Set, guarded) {
				secrets.AddNamed(name, value)
			}
		}
	}
	words, _ := shlex.Split(s.Cure.Remedy) // the words before an open quote still count
	secrets.AddArguments(words)
	// A nested shell has its whole line in one word.
	secrets.AddArguments(strings.FieldsFunc(s.Cure.Remedy, func(r rune) bool { return strings.ContainsRune(" \t\n'\"", r) }))
}

// redacted returns a record that is fit to write, given all that is known by now.
func (h *Harness) redacted(record reports.Run) reports.Run {
	record.Meta = map[string]string{}
	for name, value := range h.settings.Meta {
		record.Meta[name] = h.Engine.RedactNamed(name, value)
	}
	for i, result := range record.Results {
		record.Results[i] = h.Engine.RedactResult(result)
	}
	return record
}
