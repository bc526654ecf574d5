// Package diff compares the results of two runs.
package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/results/junit"
	"github.com/relapse/relapse/internal/results/stats"
	"github.com/relapse/relapse/internal/text/plaintext"
	"github.com/relapse/relapse/reports"
)

// Kind is how something differs.
type Kind string

// The kinds of change.
const (
	// Broke held, and now has a result that did not.
	Broke Kind = "broke"
	// Missing ran, and now is skipped or absent.
	Missing Kind = "missing"
	Mended  Kind = "mended"
	// Changed did not hold, and now does not in another way.
	Changed Kind = "changed"
	// New was skipped or absent, and now ran.
	New Kind = "new"
)

func kinds() []Kind { return []Kind{Broke, Missing, Mended, Changed, New} }

// Change is one cell, or one JUnit case, whose outcome differs.
type Change struct {
	Kind Kind `json:"kind"`
	stats.Cell
	Test string `json:"test,omitempty"`
	// Old and New are the worst verdict on each side, and empty where there is no result.
	Old    reports.Verdict `json:"old"`
	New    reports.Verdict `json:"new"`
	Reason string          `json:"reason,omitempty"`
	// Versions lists the components whose version differs.
	Versions []string `json:"versions,omitempty"`
	// Model names the subject, if that is a model.
	Model string `json:"model,omitempty"`
}

// Diff is all that differs between two runs.
type Diff struct {
	Changes   []Change `json:"changes"`
	Unchanged int      `json:"unchanged"`
}

// Worse says that something that held no longer does, or no longer shows that it does.
func (d Diff) Worse() bool {
	return slices.ContainsFunc(d.Changes, func(c Change) bool { return c.Old == reports.Held })
}

type key struct {
	stats.Cell
	test string
}

// Compare pairs the cells of two runs, each by its worst result.
func Compare(before, after reports.Run) Diff {
	several := severalVersions(before, after)
	was, is := worst(before, several), worst(after, several)
	all := maps.Clone(was)
	maps.Copy(all, is)
	d := Diff{Changes: []Change{}}
	for at, latest := range all {
		c := Change{Cell: at.Cell, Test: at.test, Old: was[at].Verdict, New: is[at].Verdict, Reason: is[at].Reason}
		if c.Kind = kindOf(c.Old, c.New); c.Kind == "" {
			d.Unchanged++
			continue
		}
		if s := latest.Subject; s != nil && !s.Real {
			c.Model = s.Name
		}
		c.Versions = versionChanges(was[at].Components, is[at].Components)
		d.Changes = append(d.Changes, c)
	}
	slices.SortFunc(d.Changes, func(a, b Change) int {
		return cmp.Or(slices.Index(kinds(), a.Kind)-slices.Index(kinds(), b.Kind), cmp.Compare(a.Test, b.Test), a.Compare(b.Cell))
	})
	return d
}

func kindOf(before, after reports.Verdict) Kind {
	ran := func(v reports.Verdict) bool { return v != "" && v != reports.Skipped }
	switch {
	case before == after, !ran(before) && !ran(after):
		return ""
	case !ran(before):
		return New
	case !ran(after):
		return Missing
	case before == reports.Held:
		return Broke
	case after == reports.Held:
		return Mended
	}
	return Changed
}

func place(r reports.Result) stats.Cell {
	return stats.Cell{Scenario: r.Scenario, Target: r.Target, Region: r.Region}
}

// severalVersions marks what either run tried on several versions of Kubernetes.
// There like is compared with like. Elsewhere the version is what has changed.
func severalVersions(runs ...reports.Run) map[stats.Cell]bool {
	several := map[stats.Cell]bool{}
	for _, run := range runs {
		first := map[stats.Cell]string{}
		for _, r := range run.Results {
			if at, version := place(r), r.Kubernetes(); version != "" {
				first[at] = cmp.Or(first[at], version)
				several[at] = several[at] || first[at] != version
			}
		}
	}
	return several
}

func worst(run reports.Run, several map[stats.Cell]bool) map[key]reports.Result {
	bestFirst := []reports.Verdict{reports.Skipped, reports.Held, reports.Inconclusive, reports.Error, reports.Regressed}
	cells := map[key]reports.Result{}
	keep := func(at key, r reports.Result) {
		if slices.Index(bestFirst, r.Verdict) > slices.Index(bestFirst, cells[at].Verdict) {
			cells[at] = r
		}
	}
	for _, r := range run.Results {
		at, variant := place(r), reports.Variant{}
		maps.Copy(variant, r.Variant)
		if delete(variant, "kubernetes"); several[at] && r.Kubernetes() != "" {
			variant["kubernetes"] = r.Kubernetes()
		}
		at.Variant = variant.String()
		keep(key{Cell: at}, r)
	}
	verdicts := map[junit.Outcome]reports.Verdict{junit.Passed: reports.Held, junit.Skipped: reports.Skipped, junit.Errored: reports.Error}
	for _, t := range run.Tests {
		verdict := cmp.Or(verdicts[junit.Outcome(t.Outcome)], reports.Regressed)
		keep(key{test: strings.TrimSpace(t.Class + " " + junit.Unnumbered(t.Name))}, reports.Result{Verdict: verdict, Reason: t.Message})
	}
	return cells
}

func versionChanges(before, after []reports.Component) (changes []string) {
	for _, is := range after {
		for _, was := range before {
			if was.Name == is.Name && was.Version != is.Version {
				changes = append(changes, fmt.Sprintf("%s %s to %s", is.Name, was.Version, is.Version))
			}
		}
	}
	return changes
}

// Text is the diff for a terminal.
func (d Diff) Text() string {
	var b strings.Builder
	counts := map[Kind]int{}
	for _, c := range d.Changes {
		counts[c.Kind]++
		line := fmt.Sprintf("%s: %s, now %s", cmp.Or(c.Test, c.String()), cmp.Or(c.Old, "no result"), cmp.Or(c.New, "no result"))
		if c.Model != "" {
			line += " [model: " + c.Model + "]"
		}
		fmt.Fprintf(&b, "%-8s %s\n", strings.ToUpper(string(c.Kind)), plaintext.Line(line))
		for _, detail := range []string{c.Reason, strings.Join(c.Versions, ", ")} {
			if detail != "" {
				fmt.Fprintf(&b, "%-8s %s\n", "", plaintext.Cap(plaintext.Line(detail), 500))
			}
		}
	}
	for _, kind := range kinds() {
		if counts[kind] > 0 {
			fmt.Fprintf(&b, "%d %s, ", counts[kind], kind)
		}
	}
	fmt.Fprintf(&b, "%d unchanged\n", d.Unchanged)
	return b.String()
}
