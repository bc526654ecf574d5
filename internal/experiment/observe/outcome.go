package observe

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/reports"
)

const (
	maxPoints      = 200
	maxTransitions = 10
	maxChangeBytes = 16 << 10
)

// tracked is a check, and what a report shows of its course.
type tracked struct {
	Check
	index int
	rule  judge.Rule
	feeds []*feed
	keep  bool
	// fullWindow has it watched to the end of its window even while it holds.
	fullWindow bool
	// early is set if it was broken before the fault, and overrules the judge.
	early *judge.Status

	// brokenAt is when it last went from sound to broken, and zero while sound.
	brokenAt    time.Time
	transitions int
	series      []reports.Point
}

// awaited says that the check waits for work to get done, so that being false is
// no damage as yet.
func (t *tracked) awaited() bool { return t.Eventually != nil && !t.rule.Baseline }

func (o *Observer) status(t *tracked, now time.Duration) judge.Status {
	if t.early != nil {
		return *t.early
	}
	return o.judge.Status(t.index, now)
}

// track adds to each check's plot, and returns what is new on the arm's timeline.
func (o *Observer) track(at time.Time) (events []reports.Event) {
	if o.faultAt.IsZero() || o.options.Event == nil {
		return nil
	}
	for _, t := range o.checks {
		t.plot(at.Sub(o.options.Began), o.judge.Progress(t.index))
		s := o.status(t, o.judge.Watched(at))
		switch {
		case s.State == reports.StateBroken && t.brokenAt.IsZero():
			t.brokenAt = at
		case s.State == reports.StateHeld && !t.brokenAt.IsZero():
			t.brokenAt = time.Time{}
		default:
			continue
		}
		if t.transitions++; t.transitions > maxTransitions || t.awaited() {
			continue
		}
		if t.brokenAt.IsZero() {
			events = append(events, reports.Event{Kind: reports.EventRecovery, Text: t.Name})
		} else {
			events = append(events, reports.Event{Kind: reports.EventViolation, Text: t.Name + ": " + s.Finding().What})
		}
	}
	return events
}

func (t *tracked) plot(at time.Duration, p judge.Progress) {
	if p.Quantity == "" || len(t.series) > 0 && t.series[len(t.series)-1].Value == p.Value {
		return
	}
	if len(t.series) == maxPoints {
		for i := range maxPoints / 2 {
			t.series[i] = t.series[2*i]
		}
		t.series = t.series[:maxPoints/2]
	}
	t.series = append(t.series, reports.Point{At: at.Round(time.Millisecond).Seconds(), Value: p.Value})
}

// Outcome is how a check ended.
type Outcome struct {
	reports.Check
	// RangedOverNothing names the selections that a held check ranges over, and
	// that never had an object. It would have held whatever it claimed of them.
	RangedOverNothing []string
	// CountedNothing names its other selections that never had an object.
	CountedNothing []string
}

// Outcomes says how each check ended. If the arm was cut short, only a check
// that is broken for good, or had held for its whole window, has an answer.
func (o *Observer) Outcomes(complete bool) (outcomes []Outcome) {
	o.locked(func() {
		for _, t := range o.checks {
			outcomes = append(outcomes, o.outcome(t, complete))
		}
	})
	return outcomes
}

func (o *Observer) outcome(t *tracked, complete bool) Outcome {
	now := o.now()
	s, progress := o.status(t, now), o.judge.Progress(t.index)
	outcome := Outcome{Check: reports.Check{
		Name: t.Name, Keep: t.keep, State: s.State, Evaluations: progress.Evaluations, Quantity: progress.Quantity, Series: slices.Clone(t.series),
	}}
	f := s.Finding()
	switch {
	case !s.Final && !complete && (s.State != reports.StateHeld || !o.stepsEnded || now < s.Due || s.WantsRead):
		outcome.State, outcome.Saw = reports.StateBlind, "the arm ended before this check's window did"
	case s.State == reports.StateHeld:
		outcome.RangedOverNothing, outcome.CountedNothing = o.judge.NeverHeld(t.index)
	case s.State == reports.StateBlind:
		outcome.Saw = f.What
	default:
		outcome.Saw = strings.TrimSuffix(f.What+o.when(t, f)+": "+f.Detail, ": ")
		if latest := f.Change.Latest(); latest != nil {
			outcome.Change = &reports.Change{Object: t.feeds[0].noun() + " " + judge.Name(latest), Before: o.render(f.Change.Before), After: o.render(f.Change.After)}
		}
	}
	return outcome
}

func (o *Observer) when(t *tracked, f judge.Finding) string {
	at := f.At
	if at.IsZero() {
		at = t.brokenAt
	}
	switch {
	case t.early != nil:
		return " before the fault"
	case t.DryRuns() || o.options.Canary || at.IsZero():
		return ""
	case t.Eventually != nil:
		return fmt.Sprintf(" from %.1fs after the fault on", at.Sub(o.faultAt).Seconds())
	}
	return fmt.Sprintf(" %.1fs after the fault", at.Sub(o.faultAt).Seconds())
}

func (o *Observer) render(object judge.Object) string {
	if object == nil {
		return ""
	}
	data, err := yaml.Marshal(Presentable(object))
	if err != nil {
		return "# " + err.Error()
	}
	// Redaction comes first: a cut could leave half a secret unrecognised.
	text := o.scope.Secrets.String(string(data))
	if len(text) > maxChangeBytes {
		return strings.ToValidUTF8(text[:maxChangeBytes], "") + "\n# cut short\n"
	}
	return text
}
