package report

import (
	"fmt"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/relapse/relapse/internal/text/plaintext"
)

// Headline is the result in a few words.
func (h Hunt) Headline() string {
	text := "nothing found"
	switch counts := h.Count(); {
	case len(h.Findings) > 0:
		text = plaintext.Count(len(h.Findings), "finding")
	case len(h.Errors)+h.with(Errored) > 0:
		text = "error"
	case counts.Tried == counts.NotReached:
		text = "nothing could be tried"
	case h.with(Passed) == 0:
		text = "no plan passed, and nothing was confirmed"
	}
	if h.Interrupted {
		return "interrupted; " + text
	}
	return text
}

// Coverage says what was tried, and what was not.
func (h Hunt) Coverage() string {
	counts := h.Count()
	switch {
	case h.NothingTried != "":
		return "no plan was made: " + h.NothingTried
	case counts.Total == 0 && h.References > 0 && h.Shard != nil:
		return "no plan falls to this shard"
	case counts.Total == 0 && h.References > 0 && !h.Interrupted:
		return "no plan was made: the fault-free runs have no request in common"
	}
	text := fmt.Sprintf("%d of %s tried in %.0fs", counts.Tried, plaintext.Count(counts.Total, "plan"), h.Seconds)
	if counts.NotReached > 0 {
		text += fmt.Sprintf("; in %d the fault did not land", counts.NotReached)
	}
	if n := h.with(Dismissed); n > 0 {
		text += fmt.Sprintf("; %d dismissed", n)
	}
	if n := h.with(Suspect); n > 0 {
		text += "; " + plaintext.Count(n, "suspect") + " left without a verdict"
	}
	untried := map[string]int{}
	var kinds []string
	for _, t := range h.Trials {
		if t.Outcome == Untried {
			if untried[t.Kind]++; untried[t.Kind] == 1 {
				kinds = append(kinds, t.Kind)
			}
		}
	}
	if len(kinds) > 0 {
		text += fmt.Sprintf("; %d left untried (%s)", counts.Total-counts.Tried, strings.Join(each(kinds, func(kind string) string { return fmt.Sprint(untried[kind], " ", kind) }), ", "))
	}
	return text
}

// Text is the result for a terminal. out is the hunt's folder.
func (h Hunt) Text(out string) string {
	var text strings.Builder
	for _, list := range h.lists() {
		for _, f := range list.Findings {
			if list.Outcome == Confirmed {
				fmt.Fprintf(&text, "FINDING  %s  (%s, shown by %s)\n", f.Name, f.Oracle, plaintext.Count(len(f.Plans), "plan"))
				fmt.Fprintf(&text, "  %s\n", strings.ReplaceAll(strings.ReplaceAll(f.Summary, "\n", "\n  "), "\n  \n", "\n\n"))
			} else {
				fmt.Fprintf(&text, "%s  %s\n  %s\n", strings.ToUpper(list.Name), f.Title, f.Reason)
			}
			if f.Scenario != "" {
				fmt.Fprintf(&text, "  replay: %s %s\n", h.Replay(), shellescape.Quote(filepath.Join(out, f.Scenario)))
			}
			text.WriteString("\n")
		}
	}
	for _, note := range h.Notes {
		fmt.Fprintf(&text, "note: %s\n", note)
	}
	for _, t := range h.Trials {
		if t.Outcome == Errored || t.Outcome == Suspect {
			fmt.Fprintf(&text, "%s: %s: %s\n", t.Outcome, t.Plan, t.Detail)
		}
	}
	for _, err := range h.Errors {
		fmt.Fprintf(&text, "error: %s\n", err)
	}
	fmt.Fprintf(&text, "%s: %s; %s\n", h.Workload, h.Headline(), h.Coverage())
	return plaintext.Clean(text.String())
}

// list is the findings with one outcome.
type list struct {
	Name     string
	Outcome  Outcome
	Findings []Finding
}

func (h Hunt) lists() []list {
	return []list{{"finding", Confirmed, h.Findings}, {"flaky", Flaky, h.Flaky}, {"unconfirmed", Suspect, h.Unconfirmed}, {"dismissed", Dismissed, h.Dismissed}}
}

// Replay is the command that plays a finding's scenario as the hunt did, less the path.
func (h Hunt) Replay() string { return replay(h.Seed) }

func replay(seed int64) string {
	if seed == 1 {
		return "relapse run"
	}
	return fmt.Sprint("relapse run --seed ", seed)
}

// Markdown is the summary, to paste into a bug report.
func (f Finding) Markdown(seed int64) string {
	var text strings.Builder
	for line := range strings.Lines(f.Summary) {
		// The marks of a list are ours, and the rest may be a cluster's text.
		marks := listMarks.FindString(line)
		text.WriteString(marks + plaintext.Markdown(strings.TrimSpace(line[len(marks):])) + "\n")
	}
	return text.String() + "\nTo replay it, run `" + replay(seed) + " scenario.yaml` in this folder.\n"
}
