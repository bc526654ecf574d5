// Package report is the record of a hunt, and the files and text that show it.
package report

import (
	"slices"
	"time"
)

// Format is the version of hunt.json.
const Format = 1

// Hunt is hunt.json.
type Hunt struct {
	Format int    `json:"format"`
	Plans  Counts `json:"plans"`
	// ReferenceSeconds is what a fault-free run takes, and PlanSeconds the mean of the plans
	// that pass and have no long hold. Both include undoing the run before.
	ReferenceSeconds float64 `json:"referenceSeconds"`
	PlanSeconds      float64 `json:"planSeconds"`
	Seconds          float64 `json:"seconds"`

	Findings []Finding `json:"findings"`
	// Flaky were seen in some of their replays, and Dismissed in none or also without the fault.
	Flaky     []Finding `json:"flaky"`
	Dismissed []Finding `json:"dismissed,omitempty"`
	// Unconfirmed were being confirmed when the hunt ended.
	Unconfirmed []Finding `json:"unconfirmed,omitempty"`

	Workload  string    `json:"workload"`
	Subjects  []string  `json:"subjects"`
	Seed      int64     `json:"seed"`
	StartedAt time.Time `json:"startedAt"`
	Shard     *Shard    `json:"shard,omitempty"`
	// Steps describes the steps that plans count, from 1.
	Steps []string `json:"steps"`
	// References counts the fault-free runs, and Masked lists what differed between them.
	References int      `json:"references"`
	Masked     []string `json:"masked"`
	// Trials has every plan, the most promising first.
	Trials []Trial `json:"trials"`

	// NothingTried says why no plan could be made.
	NothingTried string   `json:"nothingTried,omitempty"`
	Notes        []string `json:"notes,omitempty"`
	Errors       []string `json:"errors,omitempty"`
	Interrupted  bool     `json:"interrupted,omitempty"`
}

// New returns the record of a hunt that has yet to end.
func New(workload string, subjects []string, seed int64) Hunt {
	return Hunt{Format: Format, Workload: workload, Subjects: subjects, Seed: seed, StartedAt: time.Now().UTC().Truncate(time.Second), Interrupted: true}
}

// Shard is the part of the plans that a hunt was given.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// Counts counts plans. Those tried include those whose fault did not land.
type Counts struct {
	Total      int `json:"total"`
	Tried      int `json:"tried"`
	NotReached int `json:"notReached"`
}

// Outcome is what came of a plan.
type Outcome string

// A Suspect is a plan that has shown symptoms, and has not been put to the test.
const (
	Untried    Outcome = "untried"
	Passed     Outcome = "passed"
	NotReached Outcome = "not-reached"
	Errored    Outcome = "error"
	Suspect    Outcome = "suspect"
	Confirmed  Outcome = "finding"
	Flaky      Outcome = "flaky"
	Dismissed  Outcome = "dismissed"
)

// Trial is a plan, and what came of it.
type Trial struct {
	Plan string `json:"plan"`
	Kind string `json:"kind"`
	// Long says that the plan has a long hold.
	Long    bool    `json:"long,omitempty"`
	Outcome Outcome `json:"outcome"`
	Seconds float64 `json:"seconds,omitempty"`
	Detail  string  `json:"detail,omitempty"`
	// Finding names the finding that the plan has shown.
	Finding string `json:"finding,omitempty"`
}

// Finding is one thing that has gone wrong, under one plan or several.
type Finding struct {
	Oracle string `json:"oracle"`
	// Summary is a bug report, whose first line is Title.
	Summary string `json:"summary"`
	Title   string `json:"title"`
	// Scenario is a path within the hunt's folder.
	Scenario string `json:"scenario,omitempty"`
	Name     string `json:"name,omitempty"`
	// Rate reads "3 of 3", and Reason says why it is no finding.
	Rate   string   `json:"rate,omitempty"`
	Reason string   `json:"reason,omitempty"`
	Plans  []string `json:"plans,omitempty"`
	// PlansTried and FoundAfter are from when it had been shrunk. The times are in seconds from the start.
	PlansTried     int     `json:"plansTried"`
	FoundAfter     float64 `json:"foundAfter"`
	ConfirmedAfter float64 `json:"confirmedAfter,omitempty"`
	Stages         []Stage `json:"-"`
}

// Stage is the trace of one step, with the fault and without.
type Stage struct {
	Step              string
	Faulty, FaultFree []Line
}

// Line is a request or an event.
type Line struct {
	At                  float64
	Text, Detail, Fault string
	IsEvent             bool
	// Request is the same for writes of one sort. Surplus says that the other trace has fewer.
	Request string
	Surplus bool
}

// Count counts the plans.
func (h Hunt) Count() Counts {
	return Counts{len(h.Trials), len(h.Trials) - h.with(Untried), h.with(NotReached)}
}

func (h Hunt) with(outcome Outcome) (n int) {
	for _, t := range h.Trials {
		if t.Outcome == outcome {
			n++
		}
	}
	return n
}

// ExitCode is that of `relapse hunt`.
func (h Hunt) ExitCode() int {
	switch {
	case h.Interrupted:
		return 130
	case len(h.Findings) > 0:
		return 1
	case len(h.Errors)+h.with(Errored) > 0:
		return 4
	case h.with(Passed) == 0:
		return 3
	}
	return 0
}

// Redacted returns a copy that is fit to show, with its totals filled in.
func (h Hunt) Redacted(redact func(string) string) Hunt {
	h.Plans, h.PlanSeconds = h.Count(), h.meanPlanSeconds()
	h.NothingTried = redact(h.NothingTried)
	for _, texts := range []*[]string{&h.Steps, &h.Masked, &h.Notes, &h.Errors} {
		*texts = each(*texts, redact)
	}
	h.Trials = each(h.Trials, func(t Trial) Trial {
		t.Plan, t.Detail = redact(t.Plan), redact(t.Detail)
		return t
	})
	line := func(l Line) Line {
		l.Text, l.Detail = redact(l.Text), redact(l.Detail)
		return l
	}
	for _, findings := range []*[]Finding{&h.Findings, &h.Flaky, &h.Dismissed, &h.Unconfirmed} {
		*findings = each(*findings, func(f Finding) Finding {
			f.Summary, f.Title, f.Reason, f.Plans = redact(f.Summary), redact(f.Title), redact(f.Reason), each(f.Plans, redact)
			f.Stages = each(f.Stages, func(s Stage) Stage { return Stage{redact(s.Step), each(s.Faulty, line), each(s.FaultFree, line)} })
			return f
		})
	}
	return h
}

// each never returns nil, which JSON would write as null.
func each[T any](list []T, change func(T) T) []T {
	changed := make([]T, len(list))
	for i, item := range list {
		changed[i] = change(item)
	}
	return changed
}

func (h Hunt) meanPlanSeconds() float64 {
	passed := slices.DeleteFunc(slices.Clone(h.Trials), func(t Trial) bool { return t.Outcome != Passed || t.Long || t.Detail != "" })
	var sum float64
	for _, t := range passed {
		sum += t.Seconds
	}
	return float64(int(100*sum/float64(max(1, len(passed))))) / 100
}
