package gate

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/relapse/relapse/internal/results/stats"
	"github.com/relapse/relapse/internal/text/plaintext"
)

// Decision is the gate's answer, with all of its reasons.
type Decision struct {
	Passed   bool      `json:"passed"`
	Findings []Finding `json:"findings"`
	// Outliers and Notes inform, and never block.
	Outliers []stats.Outlier `json:"outliers,omitempty"`
	Notes    []string        `json:"notes,omitempty"`
}

// Status is what came of one requirement.
type Status string

// One blocked finding blocks the release.
const (
	Met     Status = "met"
	Waived  Status = "waived"
	Blocked Status = "blocked"
)

// Finding is one requirement and how it fared.
type Finding struct {
	Status Status `json:"status"`
	// Rule counts from 1, and is 0 where no one rule is concerned.
	Rule    int    `json:"rule,omitempty"`
	Subject string `json:"subject"`
	Reason  string `json:"reason"`
	stats.Cell
	stats.Count
}

func (d Decision) with(status Status) []Finding {
	var findings []Finding
	for _, f := range d.Findings {
		if f.Status == status {
			findings = append(findings, f)
		}
	}
	return findings
}

func (d Decision) count(status Status) int { return len(d.with(status)) }

func (d Decision) headline() string {
	text := fmt.Sprintf("The gate blocks: %d blocked, %d met", d.count(Blocked), d.count(Met))
	if d.Passed {
		text = fmt.Sprintf("The gate passes: %d met", d.count(Met))
	}
	if waived := d.count(Waived); waived > 0 {
		text += fmt.Sprintf(", %d waived", waived)
	}
	return text + "."
}

// Text is the decision for a terminal, with what matters most at the end.
func (d Decision) Text() string {
	var b strings.Builder
	for _, status := range []Status{Met, Waived, Blocked} {
		for _, f := range d.with(status) {
			fmt.Fprintf(&b, "%-8s %s: %s\n", strings.ToUpper(string(status)), plaintext.Line(f.Subject), plaintext.Line(f.Reason))
		}
	}
	for _, text := range d.Notes {
		fmt.Fprintf(&b, "%-8s %s\n", "NOTE", plaintext.Line(text))
	}
	for _, o := range d.Outliers {
		fmt.Fprintf(&b, "%-8s %s\n", "REGION", plaintext.Line(o.String()))
	}
	return b.String() + d.headline() + "\n"
}

// Markdown is the decision for a job summary, with what matters most first.
func (d Decision) Markdown() string {
	const maxRows = 200 // GitHub drops a summary of over 1 MiB
	var b strings.Builder
	fmt.Fprintf(&b, "## %s\n\n", d.headline())
	for _, o := range d.Outliers[:min(len(d.Outliers), maxRows)] {
		fmt.Fprintf(&b, "**Region:** %s\n\n", plaintext.Markdown(o.String()))
	}
	b.WriteString("| status | requirement | reason |\n|---|---|---|\n")
	rows := 0
	for _, status := range []Status{Blocked, Waived, Met} {
		for _, f := range d.with(status) {
			if rows++; rows <= maxRows {
				fmt.Fprintf(&b, "| %s | %s | %s |\n", status, plaintext.Markdown(f.Subject), plaintext.Markdown(f.Reason))
			}
		}
	}
	if rows > maxRows {
		fmt.Fprintf(&b, "\n%d more are not shown.\n", rows-maxRows)
	}
	for _, text := range d.Notes {
		fmt.Fprintf(&b, "\nNote: %s\n", plaintext.Markdown(text))
	}
	return b.String()
}

// JSON is the decision for scripts.
func (d Decision) JSON() string {
	data, _ := json.MarshalIndent(d, "", "  ") // text, whole numbers and a finite p cannot fail
	return string(data) + "\n"
}
