package reports

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/relapse/relapse/internal/text/plaintext"
)

// The timeline's geometry, in the units of its SVG.
const (
	plotLeft   = 76.0
	plotRight  = 850.0
	plotHeight = 96.0
	plotPitch  = plotHeight + 44
	lanePitch  = 66.0
	maxPlots   = 2
)

// timeline puts the arms on one axis, with their faults at zero. Provisioning and
// clean-up are left out: they are long, and say nothing about the experiment.
type timeline struct {
	Height float64
	// AxisY is where the ticks are labelled.
	AxisY  float64
	Origin string
	Ticks  []tick
	Plots  []plot
	Lanes  []lane
	// Kinds are the kinds of mark that occur, for the legend.
	Kinds []mark

	from, to float64
}

type tick struct {
	At    float64
	Label string
	Zero  bool
}

type plot struct {
	Y               float64
	Quantity, Check string
	Ticks           []tick
	Lines           []line
}

type line struct {
	Arm, Path, Label string
	X, Y, LabelY     float64
}

type lane struct {
	Arm    string
	Y      float64
	Phases []band
	Marks  []mark
	// Calls is a path with a stroke for each ARM call.
	Calls string
	// Story says in words what the lane shows.
	Story string

	// zero, start and end are seconds since the arm began.
	zero, start, end float64
}

type band struct {
	X, Width     float64
	Label, Title string
}

type mark struct {
	Kind  EventKind
	X     float64
	Title string
}

var milestones = []mark{
	{Kind: EventFault, Title: "fault"},
	{Kind: EventViolation, Title: "first violation"},
	{Kind: EventRemedy, Title: "remedy"},
	{Kind: EventRecovery, Title: "recovery"},
}

// newTimeline returns nil if the arms have no phases, events or series to draw.
func newTimeline(arms []Arm) *timeline {
	t := &timeline{Origin: "the start"}
	recorded := false
	for _, arm := range arms {
		l, faulted := span(arm)
		if faulted {
			t.Origin = "the fault"
		}
		t.Lanes = append(t.Lanes, l)
		t.from, t.to = min(t.from, l.start-l.zero), max(t.to, l.end-l.zero)
		recorded = recorded || len(arm.Events)+len(arm.Phases) > 0 || slices.ContainsFunc(arm.Checks, plottable)
	}
	if length := t.to - t.from; !recorded || length < 1e-3 || length > 1e8 {
		return nil
	}
	// A slow set-up must not squeeze the experiment into a corner.
	if t.to > 0 {
		t.from = max(t.from, -t.to/2)
	}
	step := niceStep((t.to - t.from) / 8)
	for i := math.Ceil(t.from / step); i*step <= t.to; i++ {
		t.Ticks = append(t.Ticks, tick{At: t.x(i * step), Label: offset(i * step), Zero: i == 0})
	}
	t.addPlots(arms)
	t.AxisY = float64(len(t.Plots)) * plotPitch
	for i, arm := range arms {
		t.Lanes[i].Y = t.AxisY
		t.fillLane(&t.Lanes[i], arm)
		t.AxisY += lanePitch
	}
	t.Height = t.AxisY + 24
	return t
}

func isOmittedPhase(p Phase) bool { return p.Name == "provision" || p.Name == "clean-up" }

func plottable(c Check) bool { return len(c.Series) > 0 }

// span finds the time range of an arm to draw, and the time to place at zero.
func span(arm Arm) (l lane, faulted bool) {
	l = lane{Arm: arm.Name, start: math.Inf(1)}
	for _, p := range arm.Phases {
		if !isOmittedPhase(p) {
			l.start, l.end = min(l.start, p.At), max(l.end, p.At+p.Seconds)
		}
	}
	if l.start > l.end {
		l.start, l.end = 0, arm.Seconds
		for _, e := range arm.Events {
			l.end = max(l.end, e.At)
		}
	}
	l.zero = l.start
	if i := slices.IndexFunc(arm.Phases, func(p Phase) bool { return p.Name == "fault" }); i >= 0 {
		l.zero, faulted = arm.Phases[i].At, true
	} else if i := slices.IndexFunc(arm.Events, func(e Event) bool { return e.Kind == EventFault }); i >= 0 {
		l.zero, faulted = arm.Events[i].At, true
	}
	return l, faulted
}

// x places a time, given in seconds from zero.
func (t *timeline) x(at float64) float64 {
	return round(plotLeft + (plotRight-plotLeft)*min(max((at-t.from)/(t.to-t.from), 0), 1))
}

func (t *timeline) fillLane(l *lane, arm Arm) {
	for _, p := range arm.Phases {
		b := band{X: t.x(p.At - l.zero), Title: fmt.Sprintf("%s: %.1fs", p.Name, p.Seconds)}
		if b.Width = round(t.x(p.At+p.Seconds-l.zero) - b.X); b.Width >= float64(7*len(p.Name)+10) {
			b.Label = p.Name
		}
		if !isOmittedPhase(p) && b.Width > 0 {
			l.Phases = append(l.Phases, b)
		}
	}
	var story []string
	for _, milestone := range milestones {
		i := milestoneEvent(arm, milestone.Kind)
		if i < 0 {
			if milestone.Kind == EventViolation && !slices.ContainsFunc(arm.Checks, func(c Check) bool { return c.State != StateHeld }) && len(arm.Checks) > 0 {
				story = append(story, "no violation")
			}
			continue
		}
		at := arm.Events[i].At - l.zero
		story = append(story, milestone.Title+" at "+offset(at))
		l.Marks = append(l.Marks, mark{milestone.Kind, t.x(at), story[len(story)-1] + ": " + arm.Events[i].Text})
		t.addToLegend(milestone)
	}
	l.spreadMarks()
	calls, drawn := 0, map[int]bool{}
	for _, e := range arm.Events {
		if e.Kind != EventARM {
			continue
		}
		calls++
		if x := t.x(e.At - l.zero); e.At-l.zero >= t.from && e.At <= l.end && !drawn[int(x)] {
			drawn[int(x)] = true
			l.Calls += fmt.Sprintf("M%g 0v8", x)
			t.addToLegend(mark{Kind: EventARM, Title: "ARM call"})
		}
	}
	if calls > 0 {
		story = append(story, plaintext.Count(calls, "ARM call")+" on record")
	}
	l.Story = strings.Join(story, ", ")
}

// milestoneEvent finds the event that marks a milestone, or -1. It is the first of its kind,
// except for recovery, which is the last one, and counts only if no check ended
// broken.
func milestoneEvent(arm Arm, kind EventKind) int {
	marks := func(e Event) bool { return e.Kind == kind && !workInProgress(arm, e) }
	if kind != EventRecovery {
		return slices.IndexFunc(arm.Events, marks)
	}
	if !slices.ContainsFunc(arm.Checks, func(c Check) bool { return c.State == StateBroken }) {
		for i, e := range slices.Backward(arm.Events) {
			if marks(e) {
				return i
			}
		}
	}
	return -1
}

// workInProgress is true of the events of a keep check that held in the end. It
// was false only while the exercise was under way, and that is no damage.
func workInProgress(arm Arm, e Event) bool {
	return (e.Kind == EventViolation || e.Kind == EventRecovery) && slices.ContainsFunc(arm.Checks, func(c Check) bool {
		return c.Keep && c.State == StateHeld && (e.Text == c.Name || strings.HasPrefix(e.Text, c.Name+": "))
	})
}

// spreadMarks keeps marks that follow within milliseconds from hiding each other.
func (l *lane) spreadMarks() {
	slices.SortStableFunc(l.Marks, func(a, b mark) int { return int(math.Round(10 * (a.X - b.X))) })
	for i := 1; i < len(l.Marks); i++ {
		l.Marks[i].X = round(max(l.Marks[i].X, l.Marks[i-1].X+13))
	}
}

func (t *timeline) addToLegend(kind mark) {
	if !slices.Contains(t.Kinds, kind) {
		t.Kinds = append(t.Kinds, kind)
	}
}

// niceStep rounds up to 1, 2 or 5 times a power of ten.
func niceStep(least float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= least {
			return factor * power
		}
	}
	return 10 * power
}

// offset reads "+0.9s".
func offset(seconds float64) string {
	text := strconv.FormatFloat(math.Abs(math.Round(seconds*100)/100), 'f', -1, 64) + "s"
	switch {
	case text == "0s":
		return text
	case seconds < 0:
		return "−" + text
	}
	return "+" + text
}
