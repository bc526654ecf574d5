package harness

import (
	"os"

	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/reports"
)

// learnSecrets registers what is known to be secret before anything runs, so that
// it is masked from the first line of output on.
func (h *Harness) learnSecrets() {
	s, secrets := h.settings, &h.Engine.Secrets
	secrets.Add(s.ARMToken)
	secrets.AddEnvironment(os.Environ())
	for name, value := range s.Set {
		secrets.AddNamed(name, value)
	}
	// Gates match on these, so a ticket's key must stay readable.
	for name, value := range s.Meta {
		if redact.FieldSaysSecret(name) {
			secrets.Add(value)
		}
	}
	for _, job := range h.FirstJobs() {
		for _, guarded := range []bool{true, false} {
			for name, value := range job.Scenario.ArmParams(job.Set, guarded) {
				secrets.AddNamed(name, value)
			}
		}
	}
	secrets.AddShell(s.Cure.Remedy)
}

// redacted returns a record that is fit to write, given all that is known by now.
func (h *Harness) redacted(record reports.Run) reports.Run {
	record.Meta = map[string]string{}
	for name, value := range h.settings.Meta {
		record.Meta[name] = h.Engine.Secrets.String(value)
	}
	for i, result := range record.Results {
		record.Results[i] = h.Engine.RedactResult(result)
	}
	return record
}
