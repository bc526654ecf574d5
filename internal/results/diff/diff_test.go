package diff_test

import (
	"strings"
	"testing"

	"github.com/relapse/relapse/internal/results/diff"
	"github.com/relapse/relapse/reports"
)

// run makes a result of each VERSION:VERDICT.
func run(results string) (run reports.Run) {
	for result := range strings.FieldsSeq(results) {
		version, verdict, _ := strings.Cut(result, ":")
		run.Results = append(run.Results, reports.Result{
			Scenario: "s", Verdict: reports.Verdict(verdict), Components: []reports.Component{{Name: "kube-apiserver", Version: "v" + version}},
		})
	}
	return run
}

func TestCompare(t *testing.T) {
	for _, c := range []struct {
		before, after, want string
		worse               bool
	}{
		{"1:held", "1:held 1:held", "1 unchanged", false},
		{"1:held", "1:held 1:inconclusive", "BROKE    s: held, now inconclusive", true},
		{"1:held", "2:regressed", "kube-apiserver v1 to v2", true},
		{"1:regressed 1:held", "1:held", "MENDED", false},
		{"1:regressed", "1:error", "CHANGED", false},
		{"1:held", "1:skipped", "MISSING  s: held, now skipped", true},
		{"1:regressed", "", "MISSING  s: regressed, now no result", false},
		{"1:held", "1:held 2:regressed", "NEW      s with kubernetes=2", false},
		{"1:held 2:regressed", "1:regressed 2:held", "1 broke, 1 mended, 0 unchanged", true},
	} {
		if d := diff.Compare(run(c.before), run(c.after)); !strings.Contains(d.Text(), c.want) || d.Worse() != c.worse {
			t.Errorf("%+v: worse is %t:\n%s", c, d.Worse(), d.Text())
		}
	}
	test := func(outcome string) reports.Run {
		return reports.Run{Tests: []reports.Test{{Name: "t", Outcome: outcome}}}
	}
	if d := diff.Compare(test("passed"), test("flaky")); !d.Worse() {
		t.Errorf("a JUnit case that became flaky:\n%s", d.Text())
	}
}
