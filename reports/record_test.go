package reports_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/relapse/relapse/internal/testenv/runtest"
	"github.com/relapse/relapse/reports"
)

// minimal has only the fields that every record is promised to have.
const minimal = `{"format": 1, "id": "a", "startedAt": "2026-12-25T08:00:00Z", "meta": {},
 "results": [{"scenario": "protected-config", "digest": "d", "target": "local", "region": "", "seed": 1, "params": {"tier": "gold"},
   "components": [{"name": "kube-apiserver", "version": "v1.34.3", "real": true}],
   "verdict": "held", "reason": "", "controlled": true, "seconds": 4.2,
   "arms": [{"name": "control", "checks": [{"name": "the settings stay", "state": "broken", "evaluations": 2}]}]}]}`

func readText(t *testing.T, text string) (reports.Run, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return reports.Read(path)
}

// written is a folder that Write has filled.
type written struct {
	t   *testing.T
	dir string
}

func write(t *testing.T, runs ...reports.Run) written {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "out")
	if err := reports.Write(dir, runs...); err != nil {
		t.Fatal(err)
	}
	return written{t, dir}
}

func (w written) file(name string) string {
	w.t.Helper()
	data, err := os.ReadFile(filepath.Join(w.dir, name))
	if err != nil {
		w.t.Fatal(err)
	}
	return string(data)
}

func (w written) says(name string, wants ...string) {
	w.t.Helper()
	text := w.file(name)
	for _, want := range wants {
		if !strings.Contains(text, want) {
			w.t.Errorf("%s lacks %q:\n%.3000s", name, want, text)
		}
	}
}

func TestReadIsTolerant(t *testing.T) {
	want, err := readText(t, minimal)
	if err != nil || want.Results[0].Arms[0].Checks[0].State != reports.StateBroken {
		t.Fatalf("got %+v, %v", want, err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(minimal)
	for name, text := range map[string]string{
		"UTF-16": utf16, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(minimal, "\n", "\r\n") + "\r\n",
		"unknown fields": strings.NewReplacer(`"meta"`, `"new": {"a": [1]}, "meta"`, `"seed"`, `"new": 1, "seed"`).Replace(minimal),
	} {
		if got, err := readText(t, text); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	write(t, want).says("report.html", "1 result held", "the settings stay")
}

func TestReadIsStrict(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(minimal, from, to, 1) }
	for text, want := range map[string]string{
		"":                     "empty",
		"[]":                   "not a run record",
		minimal + minimal:      "more follows",
		edit(`"held"`, `"ok"`): `results[0] has the unknown verdict "ok"`,
		edit(`"format": 1, "id": "a"`, `"format": 2, "id": 7`):  "format 2",
		edit(`"id": "a",`, ""):                                  `no "id"`,
		edit(`"startedAt"`, `"x"`):                              `no "startedAt"`,
		edit(`"results"`, `"x"`):                                `no "results"`,
		edit(`"seed": 1`, `"seed": "x"`):                        "results[0]",
		edit(`"seed": 1`, `"from": 1`):                          "does not list",
		edit(`"meta": {}`, `"shard": {"index": 2, "count": 2}`): "no shard 2 of 2",
	} {
		if _, err := readText(t, text); err == nil || !strings.Contains(err.Error(), "run.json: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for cut := 1; cut < len(minimal); cut++ {
		if _, err := readText(t, minimal[:cut]); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Fatalf("cut at %d: got %v", cut, err)
		}
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	full := runtest.Night("a", 2, 12)
	full.Meta, full.Version, full.Interrupted, full.Errors = map[string]string{"k": "v"}, "v1", true, []string{"leak"}
	full.Shard, full.Tests = &reports.Shard{Index: 1, Count: 2, Plan: "p"}, []reports.Test{{Name: "t", Outcome: "flaky"}}
	bare := reports.Run{ID: "b", StartedAt: time.Now(), Results: []reports.Result{{Scenario: "s", Verdict: reports.Skipped}}}
	for _, runs := range [][]reports.Run{{full}, {bare}, {full, bare}, {{ID: "c", StartedAt: time.Now()}}} {
		out := write(t, runs...)
		got, err := reports.Read(filepath.Join(out.dir, "run.json"))
		want := reports.Merge(runs...)
		if len(runs) == 1 {
			want.Merged = nil
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
		if strings.Contains(out.file("run.json"), "null") {
			t.Errorf("a null in:\n%s", out.file("run.json"))
		}
	}
	alone := reports.Merge(full)
	alone.Merged = nil
	if diff := cmp.Diff(full, alone, cmpopts.SortSlices(func(a, b reports.Result) bool { return a.Scenario+a.Region < b.Scenario+b.Region })); diff != "" {
		t.Errorf("merging one run must lose nothing:\n%s", diff)
	}
}

func TestMergeIgnoresOrderGroupingAndCopies(t *testing.T) {
	whole := runtest.Night("whole", 2, 24)
	rapid.Check(t, func(t *rapid.T) {
		parts := make([]reports.Run, rapid.IntRange(1, 4).Draw(t, "parts"))
		for i := range parts {
			parts[i] = reports.Run{ID: string(rune('a' + i)), StartedAt: whole.StartedAt}
		}
		for _, r := range whole.Results {
			part := &parts[rapid.IntRange(0, len(parts)-1).Draw(t, "part")]
			r.Reason = part.ID
			part.Results = append(part.Results, r)
		}
		some := rapid.Permutation(parts).Draw(t, "order")[:rapid.IntRange(1, len(parts)).Draw(t, "some")]
		got := reports.Merge(rapid.Permutation(append(slices.Clone(parts), reports.Merge(some...), parts[0])).Draw(t, "inputs")...)
		if diff := cmp.Diff(reports.Merge(whole).Results, got.Results, cmpopts.IgnoreFields(reports.Result{}, "From", "Reason", "Arms")); diff != "" {
			t.Fatal(diff)
		}
		for _, r := range got.Results {
			if id := got.Merged[r.From].ID; id != r.Reason {
				t.Fatalf("a result of run %s is put down to %s", r.Reason, id)
			}
		}
	})
}

func TestExitCode(t *testing.T) {
	for _, c := range []struct {
		verdicts string
		run      reports.Run
		want     int
	}{
		{"held skipped", reports.Run{}, 0},
		{"skipped", reports.Run{}, 3},
		{"", reports.Run{}, 3},
		{"", reports.Run{Shard: &reports.Shard{Index: 1, Count: 2}}, 0},
		{"held inconclusive", reports.Run{}, 3},
		{"inconclusive error", reports.Run{}, 4},
		{"held unheard-of", reports.Run{}, 4},
		{"inconclusive", reports.Run{Errors: []string{"leak"}}, 4},
		{"error regressed inconclusive", reports.Run{Errors: []string{"leak"}}, 1},
		{"regressed", reports.Run{Interrupted: true}, 130},
	} {
		for verdict := range strings.FieldsSeq(c.verdicts) {
			c.run.Results = append(c.run.Results, reports.Result{Verdict: reports.Verdict(verdict)})
		}
		if got := c.run.ExitCode(); got != c.want {
			t.Errorf("%+v gives %d", c, got)
		}
	}
}
