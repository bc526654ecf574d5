package report_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/relapse/relapse/internal/hunt/report"
	"github.com/relapse/relapse/internal/results/junit"
)

func ended(outcomes ...report.Outcome) report.Hunt {
	h := report.New("work", []string{"subject"}, 1)
	h.Interrupted = false
	for _, outcome := range outcomes {
		h.Trials = append(h.Trials, report.Trial{Plan: "plan " + string(outcome), Kind: "crash", Outcome: outcome})
		if outcome == report.Confirmed {
			h.Findings = append(h.Findings, report.Finding{Name: "one", Scenario: "findings/one/scenario.yaml"})
		}
	}
	return h
}

func TestOnlyAFaultThatLandedMakesAPass(t *testing.T) {
	for _, c := range []struct {
		hunt report.Hunt
		code int
	}{
		{ended(report.Passed, report.NotReached, report.Flaky, report.Untried), 0},
		{ended(report.Errored, report.Confirmed), 1},
		{ended(), 3},
		{ended(report.NotReached, report.Untried), 3},
		{ended(report.Dismissed, report.NotReached), 3},
		{ended(report.Passed, report.Errored), 4},
		{report.New("work", nil, 1), 130},
	} {
		dir := t.TempDir()
		if err := report.Write(dir, c.hunt); err != nil {
			t.Fatal(err)
		}
		data, _ := os.ReadFile(filepath.Join(dir, "junit.xml"))
		suites, err := junit.Parse(data)
		if err != nil {
			t.Fatal(err)
		}
		green := true
		for _, one := range suites[0].Cases {
			green = green && (one.Outcome == junit.Passed || one.Outcome == junit.Skipped)
		}
		if got := c.hunt.ExitCode(); got != c.code || green != (c.code == 0) {
			t.Errorf("%+v: exit %d, want %d; JUnit is green: %t", c.hunt.Trials, got, c.code, green)
		}
	}
}

func TestTheSummaryNamesASuspectThatHasNoVerdict(t *testing.T) {
	h := ended(report.Passed, report.Suspect, report.Dismissed)
	h.Trials[1].Detail = "a Pod is missing"
	for _, want := range []string{"suspect: plan suspect: a Pod is missing", "1 dismissed; 1 suspect left without a verdict"} {
		if got := h.Text("out"); !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}

func TestAFindingIsReplayedWithTheHuntsSeed(t *testing.T) {
	dir, h := t.TempDir(), ended(report.Confirmed)
	h.Seed = 7
	if err := report.Write(dir, h); err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile(filepath.Join(dir, "report.html"))
	cases, _ := os.ReadFile(filepath.Join(dir, "junit.xml"))
	for _, got := range []string{h.Text(dir), h.Findings[0].Markdown(h.Seed), string(page), string(cases)} {
		if !strings.Contains(got, "relapse run --seed 7 ") {
			t.Errorf("the seed is not in:\n%s", got)
		}
	}
}

func TestAClustersTextIsRedactedAndStaysText(t *testing.T) {
	const text = "<script>hunter2</script>"
	h, lines := ended(report.Confirmed), []report.Line{{Text: text, Detail: text}}
	h.Steps, h.Masked, h.Errors, h.References, h.Trials[0].Plan, h.Trials[0].Detail = []string{text}, []string{text}, []string{text}, 3, text, text
	h.Findings[0] = report.Finding{Title: text, Summary: text, Plans: []string{text}, Stages: []report.Stage{{Step: text, Faulty: lines, FaultFree: lines}}}
	dir := t.TempDir()
	if err := report.Write(dir, h.Redacted(strings.NewReplacer("hunter2", "[redacted]").Replace)); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{report.FileName, "junit.xml", "report.html"} {
		data, _ := os.ReadFile(filepath.Join(dir, name))
		if got := string(data); strings.Contains(got, "hunter2") || !strings.Contains(got, "[redacted]") || name == "report.html" && strings.Contains(got, "<script>") {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestANewHuntRemovesOnlyTheLastOnesFindings(t *testing.T) {
	dir, h := t.TempDir(), ended(report.Confirmed)
	h.Findings = append(h.Findings, report.Finding{Name: "input", Scenario: "findings/input/scenario.yaml"}, report.Finding{Name: "..", Scenario: "scenario.yaml"})
	want := map[string]bool{"findings/one/scenario.yaml": false, "findings/input/scenario.yaml": true, "findings/mine/scenario.yaml": true, "scenario.yaml": true}
	files := fstest.MapFS{}
	for name := range want {
		files[name] = &fstest.MapFile{}
	}
	if err := os.CopyFS(dir, files); err != nil || report.Write(dir, h) != nil {
		t.Fatal(err)
	}
	if err := report.Clear(dir, filepath.Join(dir, "findings/input/scenario.yaml")); err != nil {
		t.Fatal(err)
	}
	for name, stays := range want {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != stays {
			t.Errorf("%s: %v", name, err)
		}
	}
	if os.WriteFile(filepath.Join(dir, report.FileName), []byte(`{"mine": true}`), 0o644) != nil || report.Clear(dir, "") == nil {
		t.Error("somebody's hunt.json would be replaced")
	}
}
