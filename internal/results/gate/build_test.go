package gate

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/results/evidence"
	"github.com/relapse/relapse/reports"
)

var now = time.Date(2026, 12, 25, 8, 0, 0, 0, time.UTC)

const header = "apiVersion: relapse/v1\nkind: Gate\n"

func load(t *testing.T, text string) (Policy, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "gate.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

type (
	results = []reports.Result
	runs    = []reports.Run
)

// some returns n results of nodes-a on real AKS, each with a seed of its own.
func some(n int, region string, verdict reports.Verdict, edits ...func(*reports.Result)) results {
	list := make(results, n)
	for i := range list {
		list[i] = reports.Result{
			Scenario: "nodes-a", Target: "aks", Region: region, Seed: int64(i), Verdict: verdict, Controlled: true,
			Digest: "abc", Params: map[string]string{"tier": "gold"}, Reason: "why",
			Components: []reports.Component{{Name: "kube-apiserver", Version: "v1.34.3", Real: true}, {Name: "azure", Real: true}},
		}
		for _, edit := range edits {
			edit(&list[i])
		}
	}
	return list
}

func held(n int, region string, edits ...func(*reports.Result)) results {
	return some(n, region, reports.Held, edits...)
}

func named(name string) func(*reports.Result) { return func(r *reports.Result) { r.Scenario = name } }
func on(target string) func(*reports.Result)  { return func(r *reports.Result) { r.Target = target } }
func emulator(r *reports.Result)              { r.Components[1].Real = false }
func older(r *reports.Result)                 { r.Components[0].Version = "v1.33.9" }

// run started an hour ago.
func run(id string, lists ...results) reports.Run {
	return reports.Run{ID: id, StartedAt: now.Add(-time.Hour), Results: slices.Concat(lists...)}
}

func with(r reports.Run, edit func(*reports.Run)) reports.Run {
	edit(&r)
	return r
}

func aged(age time.Duration, r reports.Run) reports.Run {
	r.StartedAt = now.Add(-age)
	return r
}

func tagged(key, value string, r reports.Run) reports.Run {
	r.Meta = map[string]string{key: value}
	return r
}

func shard(index, count int, r reports.Run) reports.Run {
	r.Shard = &reports.Shard{Index: index, Count: count, Plan: "p"}
	return r
}

// junitRun takes names and outcomes in turn.
func junitRun(id string, cases ...string) reports.Run {
	r := run(id)
	for pair := range slices.Chunk(cases, 2) {
		r.Tests = append(r.Tests, reports.Test{Class: "pkg", Name: pair[0], Outcome: pair[1]})
	}
	return r
}

type example struct {
	name, policy string
	runs         runs
	// blocks is how many findings block, and says a pattern for the output.
	blocks int
	says   string
}

func check(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			policy, err := load(t, header+"maxAge: 48h\n"+e.policy)
			if err != nil {
				t.Fatal(err)
			}
			var set evidence.Set
			if len(e.runs) > 0 {
				set.Run = reports.Merge(e.runs...)
			}
			d := policy.Judge(set, now)
			if d.Passed != (e.blocks == 0) || d.count(Blocked) != e.blocks || !regexp.MustCompile(e.says).MatchString(d.Text()) {
				t.Errorf("want %d blocked and %q, got:\n%s", e.blocks, e.says, d.Text())
			}
		})
	}
}
