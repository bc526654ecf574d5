package reports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/text/plaintext"
)

// Text is the result as a terminal shows it: one line if it held, and a short
// incident report if not. It ends with a line feed.
func (r Result) Text(color bool) string {
	var b strings.Builder
	label := fmt.Sprintf("%-9s", strings.ToUpper(string(r.Verdict)))
	fmt.Fprintf(&b, "%s  %s  (%s)%s\n", paint(label, r.Verdict, color), plaintext.Line(r.Scenario), plaintext.Line(r.circumstances()), r.modelTag(plaintext.Line))
	for _, f := range r.facts() {
		text := strings.TrimSpace(plaintext.Clean(f.Text))
		if !f.Command { // a command that was cut or indented would no longer run
			text = strings.ReplaceAll(plaintext.Cap(text, 4<<10), "\n", "\n             ")
		}
		fmt.Fprintf(&b, "  %-10s %s\n", f.Label, text)
	}
	return b.String()
}

// Summary closes a run on a terminal: the count of each verdict, where a matrix changes
// it, what was simulated, and what went wrong outside of any result. It ends with a line feed.
func (r Run) Summary(color bool) string {
	var b strings.Builder
	fmt.Fprintln(&b, paint(r.headline(), r.verdict(), color))
	for _, text := range r.trends() {
		fmt.Fprintf(&b, "  %-10s %s\n", "matrix", plaintext.Line(text))
	}
	if names := simulated(r.Results...); len(names) > 0 {
		fmt.Fprintf(&b, "  %-10s %s\n", "simulated", plaintext.Line(strings.Join(names, ", ")))
	}
	for _, text := range r.trouble() {
		fmt.Fprintf(&b, "  %-10s %s\n", "error", strings.ReplaceAll(plaintext.Clean(text), "\n", "\n             "))
	}
	return b.String()
}

func (r Run) headline() string {
	var parts []string
	if len(r.Results) > 0 {
		parts = append(parts, plaintext.Count(len(r.Results), "result")+": "+counts(r.Results))
	}
	if len(r.Tests) > 0 {
		parts = append(parts, plaintext.Count(len(r.Tests), "JUnit case")+": "+r.testOutcomes())
	}
	if tallyOf(r.Results).runs() == 0 && len(r.Tests) == 0 {
		parts = append(parts, "nothing ran")
	}
	return strings.Join(parts, "; ")
}

func (r Run) testOutcomes() string {
	counts := map[string]int{}
	for _, t := range r.Tests {
		counts[t.Outcome]++
	}
	var parts []string
	for _, outcome := range []string{"failed", "error", "flaky", "passed", "skipped"} {
		if counts[outcome] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[outcome], outcome))
		}
	}
	return strings.Join(parts, ", ")
}

// verdict sums up a whole record. It is Held only if something ran and nothing
// at all went wrong.
func (r Run) verdict() Verdict {
	t := tallyOf(r.Results)
	for _, test := range r.Tests {
		*t.of(test.verdict())++
	}
	t.errored += len(r.trouble())
	if t.runs() == 0 {
		return Inconclusive
	}
	return t.worst()
}

func (t Test) verdict() Verdict {
	switch t.Outcome {
	case "passed":
		return Held
	case "failed", "flaky":
		return Regressed
	case "skipped":
		return Skipped
	}
	return Error
}

func paint(text string, v Verdict, color bool) string {
	if !color {
		return text
	}
	code := map[Verdict]string{Held: "1;32", Regressed: "1;31", Error: "1;35", Inconclusive: "1;33", Skipped: "2"}[v]
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func simulated(results ...Result) []string {
	var names []string
	for i := range results {
		for _, c := range results[i].Components {
			if !c.Real && !slices.Contains(names, c.Name) {
				names = append(names, c.Name)
			}
		}
	}
	slices.Sort(names)
	return names
}

// circumstances reads "swedencentral, repetition 3, guarded arm, 3.1s".
func (r Result) circumstances() string {
	var parts []string
	if r.Region != "" {
		parts = append(parts, r.Region)
	}
	if len(r.Variant) > 0 {
		parts = append(parts, r.Variant.String())
	}
	if r.Repetition > 0 {
		parts = append(parts, fmt.Sprintf("repetition %d", r.Repetition+1))
	}
	switch {
	case r.Verdict == Regressed:
		parts = append(parts, "guarded arm")
	case r.Verdict == Held && !r.Controlled:
		parts = append(parts, "no control")
	}
	return strings.Join(append(parts, fmt.Sprintf("%.1fs", r.Seconds)), ", ")
}

// fact is one line of an incident report.
type fact struct {
	Label, Text string
	Command     bool
}

func (r Result) facts() []fact {
	facts := r.findings()
	if r.Verdict != Held && r.Verdict != Skipped {
		facts = append(facts, r.commands()...)
	}
	return facts
}

// findings says why a result did not hold, and gives its notes.
func (r Result) findings() []fact {
	var facts []fact
	explained := false
	for _, arm := range r.Arms {
		for _, check := range arm.Checks {
			if r.Verdict == Regressed && arm.Name == Guarded && check.State == StateBroken {
				facts = append(facts, fact{Label: "expected", Text: check.Name})
				if check.Saw != "" {
					facts = append(facts, fact{Label: "saw", Text: check.Saw})
					explained = explained || strings.HasSuffix(r.Reason, check.Saw)
				}
			}
		}
	}
	if r.Reason != "" && !explained {
		facts = append(facts, fact{Label: "reason", Text: r.Reason})
	}
	for _, note := range r.Notes {
		facts = append(facts, fact{Label: "note", Text: note})
	}
	return facts
}

func (r Result) commands() []fact {
	var facts []fact
	if r.Explore != "" {
		facts = append(facts, fact{"explore", r.Explore, true})
	}
	if r.Rerun != "" {
		facts = append(facts, fact{"rerun", r.Rerun, true})
	}
	return facts
}
