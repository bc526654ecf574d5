package reports_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/relapse/relapse/internal/testenv/runtest"
	"github.com/relapse/relapse/reports"
)

// matrix makes a result of each VALUE:VERDICT.
func matrix(key, results string) reports.Run {
	run := runtest.Night("matrix", 1, 0)
	for result := range strings.FieldsSeq(results) {
		value, verdict, _ := strings.Cut(result, ":")
		r := runtest.Result("job", "", 0, reports.Verdict(verdict))
		r.Variant = reports.Variant{key: value}
		run.Results = append(run.Results, r)
	}
	return run
}

func wantInFiles(t *testing.T, run reports.Run, want map[string][]string) {
	t.Helper()
	dir := t.TempDir()
	if err := reports.Write(dir, run); err != nil {
		t.Fatal(err)
	}
	for file, texts := range want {
		data, _ := os.ReadFile(filepath.Join(dir, file))
		for _, text := range texts {
			if !strings.Contains(strings.ReplaceAll(string(data), `\`, ""), text) {
				t.Errorf("%s lacks %q", file, text)
			}
		}
	}
}

func TestTheSummaryNamesEachChangeOfVerdict(t *testing.T) {
	for results, want := range map[string]string{
		"1.34.3:held 1.9.0:held 1.31.4:held 1.32.2:regressed 1.32.3:regressed 1.33.2:error 1.33.4:held": "holds to 1.31.4, breaks from 1.32.2, holds again from 1.33.4; error at 1.33.2 (it did not hold)\n",
		"v1.0.0:regressed v2.0.0:held v3.0.0:held v3.0.0:regressed":                                     "breaks to v1.0.0, holds from v2.0.0, breaks again from v3.0.0 (1 of 2 regressed)\n",
		"small:held large:regressed":          "breaks with large, holds with small\n",
		"1.0.0:skipped 2.0.0:held 3.0.0:held": "holds at 2.0.0, 3.0.0; skipped at 1.0.0",
	} {
		if got := matrix("version", results).Summary(false); !strings.Contains(got, "job on local, by version: "+want) {
			t.Errorf("want %q in\n%s", want, got)
		}
	}
}

func TestVariantsAreNeverRepetitions(t *testing.T) {
	run := matrix("kubernetes", "1.10.0:regressed 1.9.0:held")
	columns := map[string][]string{
		"report.md":   {"| local kubernetes=1.9.0 | local kubernetes=1.10.0 |", "| job | held | **regressed** |", "breaks from 1.10.0"},
		"report.html": {`<th scope="col">kubernetes=1.9.0`, "breaks from 1.10.0"},
	}
	wantInFiles(t, run, columns)
	wantInFiles(t, run, map[string][]string{"junit.xml": {`name="job [kubernetes=1.9.0]"`}, "run.json": {`"kubernetes": "1.10.0"`}})

	// Separate runs have no variant, and are told apart all the same.
	for i, r := range run.Results {
		run.Results[i].Components[0].Version, run.Results[i].Variant = "v"+r.Variant["kubernetes"], nil
	}
	wantInFiles(t, run, columns)
}

func TestAModelIsNamedInEveryFormat(t *testing.T) {
	run := runtest.Night("subjects", 1, 0)
	run.Results = []reports.Result{runtest.Result("a", "", 0, reports.Held), runtest.Result("b", "", 0, reports.Held)}
	for i := range run.Results {
		run.Results[i].Subject = &run.Results[i].Components[i]
	}
	if onReal, onModel := run.Results[0].Text(false), run.Results[1].Text(false); strings.Contains(onReal, "model") || !strings.Contains(onModel, "[model: azure]") {
		t.Errorf("the verdict lines are\n%s%s", onReal, onModel)
	}
	const headline = "1 held on a real subject; 1 held on a model"
	wantInFiles(t, run, map[string][]string{
		"report.md":   {headline, "| a | held |", "| b | held (model) |"},
		"report.html": {headline, "2 results held, 1 on a model", "model: azure"},
		"junit.xml":   {"<system-out>The subject, azure, is a model"},
	})
}
