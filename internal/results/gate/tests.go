package gate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/relapse/relapse/internal/results/junit"
	"github.com/relapse/relapse/internal/text/plaintext"
	"github.com/relapse/relapse/reports"
)

type testName struct{ class, name string }

func (t testName) String() string {
	if t.class == "" {
		return t.name
	}
	return t.class + "." + t.name
}

func (t testName) matchedBy(g Glob) bool { return g.matches(t.name) || g.matches(t.String()) }

func (j *judge) tests(number int, rule Rule) {
	samples := map[testName]*sample{}
	for _, t := range j.run.Tests {
		name := testName{t.Class, t.Name}
		// A suite that failed as a whole may have held any test, so it concerns every rule.
		if t.Name != junit.SuiteCase && !slices.ContainsFunc(rule.Tests, name.matchedBy) {
			continue
		}
		if samples[name] == nil {
			samples[name] = &sample{}
		}
		verdict, reason := verdictOf(t)
		j.admit(samples[name], &j.run.Merged[t.From], zoneSkew, verdict, reason)
	}
	names := slices.SortedFunc(maps.Keys(samples), func(a, b testName) int {
		return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(a.name, b.name))
	})
	for _, glob := range rule.Tests {
		if !slices.ContainsFunc(names, func(t testName) bool { return t.matchedBy(glob) }) {
			reason := "missing: the glob matches nothing among the JUnit cases"
			if len(j.run.Tests) == 0 && len(j.run.Results) > 0 {
				reason += "; relapse's own junit.xml does not count beside its run.json"
			}
			j.Findings = append(j.Findings, Finding{Status: Blocked, Rule: number, Subject: fmt.Sprintf("tests %q", glob), Reason: reason})
		}
	}
	// Passing tests come by the thousand, so they share one finding.
	passed := Finding{Status: Met, Rule: number, Subject: fmt.Sprintf("tests %q", rule.Tests)}
	met := 0
	for _, name := range names {
		f := j.conclude(Finding{Rule: number, Subject: "test " + name.String()}, samples[name], rule, func(w Waiver) bool {
			return w.Test != "" && name.matchedBy(w.Test)
		})
		if f.Status != Met {
			j.Findings = append(j.Findings, f)
			continue
		}
		met++
		passed.Runs += f.Runs
		passed.Failures += f.Failures
	}
	if met > 0 {
		passed.Reason = fmt.Sprintf("%d of %s passed", met, plaintext.Count(len(names), "test"))
		j.Findings = append(j.Findings, passed)
	}
}

func verdictOf(t reports.Test) (reports.Verdict, string) {
	switch junit.Outcome(t.Outcome) {
	case junit.Passed:
		return reports.Held, ""
	case junit.Skipped:
		return reports.Skipped, t.Message
	case junit.Flaky:
		return reports.Regressed, "flaky, it passed only on a rerun: " + t.Message
	}
	return reports.Regressed, t.Message
}
