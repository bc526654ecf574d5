package observe

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/reports"
)

const (
	maxPoints      = 200
	maxTransitions = 10
	maxChangeBytes = 16 << 10
)

// tracked is a check, its judge and its history.
type tracked struct {
	Check
	keep, canary bool
	outwait      bool
	judge        judge
	feeds        []*feed

	// fixed overrules the judge: the check was out of time, or broken early,
	// before the fault.
	fixed *standing
	early bool
	// unseen says why the check cannot be held, whatever it sees now.
	unseen string

	// brokenAt is when it last went from sound to broken, and zero while sound.
	brokenAt    time.Time
	transitions int
	series      []reports.Point
}

func (o *Observer) standing(t *tracked) standing {
	if t.fixed != nil {
		return *t.fixed
	}
	stepsEnded := o.stepsEnded
	if stepsEnded.IsZero() {
		stepsEnded = time.Now()
	}
	s := t.judge.standing(stepsEnded)
	if s.state != reports.StateHeld {
		return s
	}
	why := t.unseen
	if i := slices.IndexFunc(t.feeds, func(f *feed) bool { return f.gap != "" }); i >= 0 {
		why = t.feeds[i].gap
	}
	if why != "" {
		s.state, s.what = reports.StateBlind, why
	}
	return s
}

// track adds to the check's plot and the arm's timeline.
func (o *Observer) track(t *tracked, now time.Time) {
	if o.faultAt.IsZero() || o.silent {
		return
	}
	if _, quantity, value := t.judge.tally(); quantity != "" && (len(t.series) == 0 || t.series[len(t.series)-1].Value != value) {
		if len(t.series) == maxPoints {
			for i := range maxPoints / 2 {
				t.series[i] = t.series[2*i]
			}
			t.series = t.series[:maxPoints/2]
		}
		t.series = append(t.series, reports.Point{At: now.Sub(step.Began(o.arm)).Round(time.Millisecond).Seconds(), Value: value})
	}
	s := o.standing(t)
	kind, text := reports.EventViolation, t.Name+": "+s.what
	switch {
	case s.state == reports.StateBroken && t.brokenAt.IsZero():
		t.brokenAt = now
	case s.state == reports.StateHeld && !t.brokenAt.IsZero():
		t.brokenAt = time.Time{}
		kind, text = reports.EventRecovery, t.Name
	default:
		return
	}
	// Work that is merely under way is no violation.
	underWay := t.keep && t.Eventually != nil
	if t.transitions++; t.transitions <= maxTransitions && !underWay {
		step.Event(o.arm, kind, text)
	}
}

// Outcomes says how each check ended. If the arm was cut short, only a check
// that is broken for good has an answer.
func (o *Observer) Outcomes(complete bool) (outcomes []reports.Check) {
	o.locked(func() {
		for _, t := range o.checks {
			outcomes = append(outcomes, o.outcome(t, complete))
		}
	})
	return outcomes
}

func (o *Observer) outcome(t *tracked, complete bool) reports.Check {
	s := o.standing(t)
	if !s.final && !complete && (s.state != reports.StateHeld || o.stepsEnded.IsZero() || time.Now().Before(s.due)) {
		s = blind("the arm ended before this check's window did")
	}
	evaluations, quantity, _ := t.judge.tally()
	outcome := reports.Check{Name: t.Name, Keep: t.keep, State: s.state, Evaluations: evaluations, Saw: s.what, Quantity: quantity, Series: slices.Clone(t.series)}
	if s.state == reports.StateBroken {
		outcome.Saw += o.when(t, s)
		if s.which != "" {
			outcome.Saw += ": " + s.which
		}
		if latest := s.change.latest(); latest != nil {
			outcome.Change = &reports.Change{Object: t.feeds[0].noun() + " " + nameOf(latest), Before: o.render(s.change.before), After: o.render(s.change.after)}
		}
	}
	return outcome
}

func (o *Observer) when(t *tracked, s standing) string {
	at := s.at
	if at.IsZero() {
		at = t.brokenAt
	}
	switch {
	case t.early:
		return " before the fault"
	case t.DryRuns() || t.canary || at.IsZero():
		return ""
	case t.Eventually != nil:
		return fmt.Sprintf(" from %.1fs after the fault on", at.Sub(o.faultAt).Seconds())
	}
	return fmt.Sprintf(" %.1fs after the fault", at.Sub(o.faultAt).Seconds())
}

func (o *Observer) render(whole object) string {
	if whole == nil {
		return ""
	}
	shown := maps.Clone(step.Secrets(o.arm).Object(whole))
	if metadata, ok := shown["metadata"].(object); ok {
		metadata = maps.Clone(metadata)
		delete(metadata, "managedFields")
		shown["metadata"] = metadata
	}
	data, err := yaml.Marshal(shown)
	if err != nil {
		return "# " + err.Error()
	}
	// Redaction comes first: a cut could leave half a secret unrecognised.
	text := step.Secrets(o.arm).String(string(data))
	if len(text) > maxChangeBytes {
		return strings.ToValidUTF8(text[:maxChangeBytes], "") + "\n# cut short\n"
	}
	return text
}
