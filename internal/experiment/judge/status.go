package judge

import (
	"context"
	"time"

	"github.com/relapse/relapse/reports"
)

// Status is how a check stands. Its durations are watched time.
type Status struct {
	State reports.State
	// Final says that the check is broken, and nothing can mend it any more.
	Final bool
	// Due is when a guarded arm may end, if nothing changes until then.
	Due time.Duration
	// Window is when a control arm has waited long enough for damage.
	Window time.Duration
	// WantsRead says that the check cannot go on without a CaughtUp of each source.
	WantsRead bool

	finding func() Finding
}

// Finding is what a check saw.
type Finding struct {
	// What reads "2 Machines", and Detail "a, b" or "spec.replicas is 3".
	What, Detail string
	// Change is the write that broke the check, and At is when, where these are known.
	Change Change
	At     time.Time
}

// Finding explains a status that is not held. Call it before the next entry.
func (s Status) Finding() Finding {
	if s.finding == nil {
		return Finding{}
	}
	return s.finding()
}

func held() Status { return Status{State: reports.StateHeld} }

func broken(f Finding) Status {
	return Status{State: reports.StateBroken, finding: func() Finding { return f }}
}

func blind(why string) Status {
	return Status{State: reports.StateBlind, finding: func() Finding { return Finding{What: why} }}
}

func (s Status) until(end time.Duration) Status {
	s.Due, s.Window = end, end
	return s
}

// Fixed returns a status that later entries leave as it is.
func (s Status) Fixed() Status {
	f := s.Finding()
	s.finding, s.Final, s.WantsRead = func() Finding { return f }, s.State == reports.StateBroken, false
	return s
}

// dryRun holds the answer of the API server, asked after the last step.
type dryRun struct {
	answer      Status
	evaluations int
}

func (c *dryRun) apply(_ context.Context, u update) {
	if u.Event == Answered {
		c.evaluations++
		c.answer = broken(Finding{What: u.Text, Detail: u.Detail})
		c.answer.State = u.State
		c.answer = c.answer.Fixed()
	}
}

func (c *dryRun) status(_, stepsEnded time.Duration) Status { return c.answer.until(stepsEnded) }
func (c *dryRun) progress() Progress                        { return Progress{Evaluations: c.evaluations} }
