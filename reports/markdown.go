package reports

import (
	"fmt"
	"io"
	"strings"

	"github.com/relapse/relapse/internal/text/plaintext"
)

// writeMarkdown keeps well under the 1 MiB that GitHub takes for a job summary.
func (r Run) writeMarkdown(w io.Writer) error {
	var b strings.Builder
	g := newGrid(r.Results, 200, 24)
	fmt.Fprintf(&b, "## relapse: %s\n\n", r.headline())
	for _, text := range r.warnings() {
		fmt.Fprintf(&b, "**Warning:** %s\n\n", inline(text))
	}
	for _, text := range r.trends() {
		fmt.Fprintf(&b, "**Matrix:** %s.\n\n", plaintext.Markdown(text))
	}
	for _, o := range g.Outliers {
		fmt.Fprintf(&b, "**Region:** %s.\n\n", inline(o.String()))
	}
	if names := simulated(r.Results...); len(names) > 0 {
		fmt.Fprintf(&b, "**Simulated:** %s.\n\n", inline(strings.Join(names, ", ")))
	}
	g.markdownTable(&b)
	g.markdownFailures(&b)
	if tests, more := r.unpassedTests(50); len(tests) > 0 {
		b.WriteString("### JUnit cases that did not pass\n\n| outcome | case | message |\n|---|---|---|\n")
		for _, t := range tests {
			fmt.Fprintf(&b, "| %s | %s | %s |\n", inline(t.Outcome), inline(t.Class+" "+t.Name), inline(t.Message))
		}
		if more > 0 {
			fmt.Fprintf(&b, "\n%d more are in junit.xml.\n", more)
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func inline(text string) string { return plaintext.Markdown(plaintext.Cap(text, 500)) }

func (g grid) markdownTable(b *strings.Builder) {
	if len(g.Rows) == 0 {
		return
	}
	b.WriteString("| scenario |")
	for _, at := range g.Places {
		fmt.Fprintf(b, " %s |", inline(at.String()))
	}
	fmt.Fprintf(b, "\n|---|%s\n", strings.Repeat("---|", len(g.Places)))
	for _, row := range g.Rows {
		fmt.Fprintf(b, "| %s |", inline(row.Name))
		for _, c := range row.Cells {
			fmt.Fprintf(b, " %s |", c.markdown())
		}
		b.WriteString("\n")
	}
	if g.Rates {
		b.WriteString("\nA percentage is the share of runs that did not hold, between its exact one-sided 95% bounds.\n")
	}
	fmt.Fprintf(b, "\n%s\n", g.Omitted)
}

func (c *cell) markdown() string {
	if c == nil {
		return "not run"
	}
	text := c.Label()
	if c.failures() > 0 {
		text = "**" + text + "**"
	}
	if c.Model {
		text += " (model)"
	}
	if rate := c.Rate(); rate != "" {
		text += ", " + rate
	}
	if n := c.AlsoSkipped(); n > 0 {
		text += fmt.Sprintf(", %d skipped", n)
	}
	return text
}

// markdownFailures gives the first failure of each cell, as the others there
// tend to say the same.
func (g grid) markdownFailures(b *strings.Builder) {
	shown, rest := 0, 0
	for _, row := range g.Rows {
		seen := map[place]bool{}
		for _, r := range row.results[:row.failures()] {
			if seen[r.place()] || shown == 25 {
				rest++
				continue
			}
			seen[r.place()] = true
			shown++
			fmt.Fprintf(b, "\n### %s: %s (%s)%s\n\n", inline(string(r.Verdict)), inline(r.Scenario), inline(r.circumstances()), r.modelTag(inline))
			findings := r.findings()
			for _, f := range findings[:min(len(findings), 10)] {
				fmt.Fprintf(b, "- %s: %s\n", f.Label, inline(f.Text))
			}
			for _, f := range r.commands() {
				command := plaintext.Cap(plaintext.Clean(f.Text), 4<<10)
				fence := "```"
				for strings.Contains(command, fence) {
					fence += fence
				}
				fmt.Fprintf(b, "\n%ssh\n%s\n%[1]s\n", fence, command)
			}
		}
	}
	if rest > 0 {
		fmt.Fprintf(b, "\n%s not shown: see report.html and run.json.\n", plaintext.Count(rest, "further failure"))
	}
	b.WriteString("\n")
}
