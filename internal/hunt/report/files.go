package report

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/relapse/relapse/internal/results/junit"
	"github.com/relapse/relapse/internal/results/outdir"
	"github.com/relapse/relapse/internal/text/atomicfile"
)

// The record of a hunt, and the summary beside each finding's scenario.
const FileName, SummaryFile = "hunt.json", "FINDING.md"

var (
	signature = regexp.MustCompile(`^\{\s*"format": *\d+,\s*"plans":`)
	listMarks = regexp.MustCompile(`^(- |\d+\. )`)
)

// Folder names where the scenarios with an outcome are kept.
func Folder(outcome Outcome) string {
	return map[Outcome]string{Confirmed: "findings", Flaky: "flaky", Suspect: "unconfirmed"}[outcome]
}

// Clear fails if a hunt would replace a file in dir that relapse did not write. Otherwise it
// removes the scenarios of the last hunt there, except for the one at the path keep.
func Clear(dir, keep string) error {
	file := filepath.Join(dir, FileName)
	if err := errors.Join(outdir.CheckReports(dir), outdir.CheckOwn(file, signature)); err != nil {
		return err
	}
	var earlier Hunt
	if data, err := os.ReadFile(file); err != nil || json.Unmarshal(data, &earlier) != nil {
		return nil //nolint:nilerr // with no record, nothing there is known to be ours
	}
	kept, _ := os.Stat(keep)
	for _, list := range earlier.lists() {
		for _, f := range list.Findings {
			folder := filepath.Join(dir, path.Dir(f.Scenario))
			own := filepath.IsLocal(f.Scenario) && f.Scenario == path.Join(Folder(list.Outcome), f.Name, "scenario.yaml") && strings.Count(f.Scenario, "/") == 2
			if info, err := os.Stat(filepath.Join(dir, f.Scenario)); !own || err != nil || kept != nil && os.SameFile(info, kept) {
				continue
			}
			if err := os.RemoveAll(folder); err != nil {
				return err
			}
			_ = os.Remove(filepath.Dir(folder)) // only an empty folder goes
		}
	}
	return nil
}

// Write writes hunt.json, junit.xml and report.html into dir.
func Write(dir string, h Hunt) error {
	return errors.Join(
		atomicfile.Stream(filepath.Join(dir, FileName), 0o644, func(w io.Writer) error {
			encoder := json.NewEncoder(w)
			encoder.SetIndent("", "  ")
			encoder.SetEscapeHTML(false)
			return encoder.Encode(h)
		}),
		atomicfile.Stream(filepath.Join(dir, "junit.xml"), 0o644, func(w io.Writer) error { return junit.Write(w, "relapse hunt", h.suite()) }),
		atomicfile.Stream(filepath.Join(dir, "report.html"), 0o644, h.writePage),
	)
}

// suite has a failure for each finding, a case for each other plan, and one for the hunt as a whole.
func (h Hunt) suite() junit.Suite {
	name := "hunt " + h.Workload
	whole := junit.Case{Class: name, Name: "the search", Outcome: junit.Passed, Message: h.Coverage(), Text: strings.Join(h.Errors, "\n")}
	if code := h.ExitCode(); code != 0 && code != 1 {
		whole.Outcome, whole.Message = junit.Errored, h.Headline()+"; "+h.Coverage()
	}
	cases := []junit.Case{whole}
	for _, f := range h.Findings {
		cases = append(cases, junit.Case{Class: name, Name: f.Name, Outcome: junit.Failed, Type: f.Oracle, Message: f.Title, Text: f.Summary + "\n\n" + h.Replay() + " " + f.Scenario})
	}
	for _, t := range h.Trials {
		c := junit.Case{Class: name, Name: t.Plan, Seconds: t.Seconds, Outcome: junit.Skipped, Message: strings.TrimSuffix(string(t.Outcome)+": "+t.Detail, ": ")}
		switch t.Outcome {
		case Confirmed:
			continue
		case Passed:
			c.Outcome, c.Message = junit.Passed, ""
		case Errored:
			c.Outcome = junit.Errored
		}
		cases = append(cases, c)
	}
	return junit.Suite{Name: name, Timestamp: h.StartedAt, Cases: cases}
}
