package engine

import (
	"maps"
	"slices"

	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/reports"
)

// RedactResult returns a copy of a result with the secrets known by now masked.
func (e *Engine) RedactResult(r reports.Result) reports.Result {
	r.Arms, r.Notes, r.Params = slices.Clone(r.Arms), slices.Clone(r.Notes), maps.Clone(r.Params)
	texts := []*string{&r.Summary, &r.Reason, &r.Explore, &r.Rerun, &r.Guard, &r.Remedy}
	for i := range r.Notes {
		texts = append(texts, &r.Notes[i])
	}
	for i := range r.Arms {
		a := &r.Arms[i]
		a.Events, a.Checks = slices.Clone(a.Events), slices.Clone(a.Checks)
		for i := range a.Events {
			texts = append(texts, &a.Events[i].Text)
		}
		for i := range a.Checks {
			c := &a.Checks[i]
			texts = append(texts, &c.Name, &c.Saw)
			if c.Change != nil {
				c.Change = new(*c.Change)
				texts = append(texts, &c.Change.Object, &c.Change.Before, &c.Change.After)
			}
		}
	}
	for _, text := range texts {
		*text = e.Secrets.String(*text)
	}
	for name, value := range r.Params {
		r.Params[name] = e.redactNamed(name, value)
	}
	return r
}

// redactNamed masks the whole of a value whose name says that it is a secret,
// however short, and the secrets within any other.
func (e *Engine) redactNamed(name, value string) string {
	if value != "" && redact.NameSaysSecret(name) {
		return redact.Mask
	}
	return e.Secrets.String(value)
}

// Redacted returns err with its text masked.
func (e *Engine) Redacted(err error) error {
	if err == nil {
		return nil
	}
	return &redacted{err, e.Secrets.String(err.Error())}
}

type redacted struct {
	cause error
	text  string
}

func (r *redacted) Error() string { return r.text }
func (r *redacted) Unwrap() error { return r.cause }
