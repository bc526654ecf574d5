package reports_test

import (
	"fmt"
	"html"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/russross/blackfriday/v2"

	"github.com/relapse/relapse/internal/results/junit"
	"github.com/relapse/relapse/internal/testenv/runtest"
	"github.com/relapse/relapse/reports"
)

func TestTextIsAnIncidentReport(t *testing.T) {
	r := runtest.Result("runaway", "", 0, reports.Regressed)
	r.Reason = "at most one Machine: 2 Machines 0.9s after the fault"
	want := `REGRESSED  runaway  (guarded arm, 9.4s)
  expected   at most one Machine
  saw        2 Machines 0.9s after the fault
  explore    relapse up runaway
  rerun      relapse run runaway --seed 1000
`
	if diff := cmp.Diff(want, r.Text(false)); diff != "" {
		t.Error(diff)
	}
	if got := r.Text(true); got != "\x1b[1;31mREGRESSED\x1b[0m"+strings.TrimPrefix(want, "REGRESSED") {
		t.Errorf("in colour: %q", got)
	}
	r = runtest.Result("canary", "uksouth", 2, reports.Held)
	r.Controlled = false
	if got := r.Text(false); got != "HELD       canary  (uksouth, repetition 3, no control, 9.4s)\n" {
		t.Errorf("got %q", got)
	}
}

func TestSummaryOwnsUp(t *testing.T) {
	run := runtest.Night("a", 1, 6)
	run.Errors = []string{"a group remains"}
	if got := run.Summary(false); got != "6 results: 1 regressed, 5 held\n  simulated  azure\n  error      a group remains\n" {
		t.Errorf("got %q", got)
	}
	run = reports.Run{Results: []reports.Result{{Verdict: reports.Skipped}}}
	if got := run.Summary(false); got != "1 result: 1 skipped; nothing ran\n" {
		t.Errorf("got %q", got)
	}
}

func TestJUnitHasACaseForEachResult(t *testing.T) {
	run := runtest.Night("a", 1, 0)
	run.Interrupted = true
	for i, verdict := range []reports.Verdict{reports.Held, reports.Regressed, reports.Inconclusive, reports.Error, reports.Skipped} {
		run.Results = append(run.Results, runtest.Result("s", "uksouth", i, verdict))
	}
	suites, err := junit.Parse([]byte(write(t, run, runtest.Night("b", 1, 0)).file("junit.xml")))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, c := range suites[0].Cases {
		got = append(got, fmt.Sprint(c.Class, " / ", c.Name, ": ", c.Outcome, " ", c.Type))
	}
	if diff := cmp.Diff([]string{
		"relapse.local / s in uksouth: passed ",
		"relapse.local / s in uksouth #2: failed regressed",
		"relapse.local / s in uksouth #3: error inconclusive",
		"relapse.local / s in uksouth #4: error error",
		"relapse.local / s in uksouth #5: skipped skipped",
		"relapse / the run finishes and cleans up: error error",
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestReportsSingleOutARegion(t *testing.T) {
	out := write(t, runtest.Night("a", 1, 180))
	for _, name := range []string{"report.md", "report.html"} {
		out.says(name, "swedencentral is worse than the other regions", "10 of 30 regressed", "33.3% (19.3–49.9%)", "0% (0–9.5%)", "relapse run scenario-00 --seed 1000")
	}
}

func TestARunThatIsNotWholeIsNeverAllGreen(t *testing.T) {
	run := runtest.Night("a", 1, 2)
	run.Results, run.Shard = run.Results[1:], &reports.Shard{Count: 2}
	out := write(t, run)
	out.says("report.html", "the run is incomplete", "missing shard 1/2")
	out.says("report.md", "missing shard 1/2")
	write(t, runtest.Night("a", 1, 0)).says("report.html", "Nothing ran")
}

const hostile = "<script>alert(1)</script>]]>|`x` ``` \"'><img src=//x.invalid>[a](b)*b*\\"

// hostileRun has hostile text in every string that is free text.
func hostileRun() reports.Run {
	run := runtest.Night("a", 1, 7)
	run.Errors, run.Version, run.Meta = []string{""}, "", map[string]string{hostile: hostile}
	run.Tests, run.Shard = []reports.Test{{Outcome: "failed"}}, &reports.Shard{Count: 2}
	var poison func(reflect.Value)
	poison = func(v reflect.Value) {
		switch {
		case v.Type() == reflect.TypeFor[string]() && v.CanSet() && v.String() != reports.Guarded && v.String() != "failed":
			v.SetString(v.String() + hostile + "\x1b[31m\x00\n")
		case v.Kind() == reflect.Pointer && !v.IsNil():
			poison(v.Elem())
		case v.Kind() == reflect.Struct:
			for _, field := range v.Fields() {
				if field.CanSet() {
					poison(field)
				}
			}
		case v.Kind() == reflect.Slice:
			for i := range v.Len() {
				poison(v.Index(i))
			}
		}
	}
	poison(reflect.ValueOf(&run))
	run.Results[0].Params = run.Meta
	return run
}

func TestHostileTextStaysText(t *testing.T) {
	out := write(t, hostileRun())
	for _, name := range []string{"junit.xml", "report.md", "report.html"} {
		if strings.ContainsAny(out.file(name), "\x1b\x00") {
			t.Errorf("%s holds a control character", name)
		}
	}
	suites, err := junit.Parse([]byte(out.file("junit.xml")))
	if err != nil || !strings.Contains(suites[0].Cases[0].Name, hostile) {
		t.Errorf("got %+v, %v", suites, err)
	}

	plain := blackfriday.WithRenderer(blackfriday.NewHTMLRenderer(blackfriday.HTMLRendererParameters{}))
	rendered := string(blackfriday.Run([]byte(out.file("report.md")), plain, blackfriday.WithExtensions(blackfriday.Tables|blackfriday.FencedCode)))
	if tag := regexp.MustCompile(`<(script|img|a|em)\b`).FindString(rendered); tag != "" {
		t.Errorf("Markdown made %s of text:\n%s", tag, rendered)
	}
	cells := regexp.MustCompile(`<td>(.*)</td>`).FindAllStringSubmatch(rendered, -1)
	// This renderer escapes the & of an entity once more.
	if len(cells) != 7+3 || html.UnescapeString(html.UnescapeString(cells[0][1])) != "scenario-00"+hostile {
		t.Errorf("the tables have the cells %q", cells)
	}
}

func TestReportsStaySmall(t *testing.T) {
	for name, scenarios := range map[string]int{"repetitions": 4, "scenarios": 500} {
		run := runtest.Night("a", scenarios, 3000)
		for i := range run.Results {
			run.Results[i].Verdict = reports.Regressed
		}
		out := write(t, run)
		if page, markdown := len(out.file("report.html")), len(out.file("report.md")); page > 6<<20 || markdown > 200<<10 {
			t.Errorf("many %s: the page has %d bytes and the Markdown %d", name, page, markdown)
		}
		out.says("report.html", "3000 of 3000 results did not hold", "run.json holds")
	}
}
