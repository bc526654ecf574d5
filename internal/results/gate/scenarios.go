package gate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/relapse/relapse/internal/results/stats"
)

func (j *judge) scenarios(number int, rule Rule) {
	samples := j.samples(rule)
	m := newMatrix(rule, samples)
	required := map[stats.Cell]bool{}
	for _, glob := range rule.Scenarios {
		names := glob.among(m.scenarios)
		if !glob.literal() && !slices.ContainsFunc(m.scenarios, glob.matches) {
			j.Findings = append(j.Findings, Finding{
				Status: Blocked, Rule: number, Subject: fmt.Sprintf("scenarios %q", glob), Reason: "missing: the glob matches nothing among the results",
			})
			continue
		}
		for _, name := range names {
			for _, cell := range m.cells(name) {
				required[cell] = true
			}
		}
	}
	for _, cell := range slices.SortedFunc(maps.Keys(required), stats.Cell.Compare) {
		s := samples[cell]
		// A glob that matches nothing stands in a cell as itself. It may be a typing error, so no waiver excuses it.
		unmatchedGlob := s == nil && (!Glob(cell.Target).literal() || !Glob(cell.Region).literal())
		if s == nil {
			s = &sample{}
		}
		j.Findings = append(j.Findings, j.conclude(Finding{Rule: number, Subject: cell.String(), Cell: cell}, s, rule, func(w Waiver) bool {
			return !unmatchedGlob && w.Scenario != "" && w.Scenario.matches(cell.Scenario) &&
				(w.Target == "" || w.Target.matches(cell.Target)) && (w.Region == "" || w.Region.matches(cell.Region)) &&
				differs("variant", w.Variant, s.variant) == ""
		}))
	}
}

// samples sorts the results of the rule's scenarios into cells.
func (j *judge) samples(rule Rule) map[stats.Cell]*sample {
	samples := map[stats.Cell]*sample{}
	for i := range j.run.Results {
		r := &j.run.Results[i]
		if !admits(rule.Scenarios, r.Scenario) {
			continue
		}
		s := samples[cellOf(r)]
		if s == nil {
			s = &sample{variant: r.Variant}
			samples[cellOf(r)] = s
		}
		if !admits(rule.Targets, r.Target) {
			continue
		}
		j.covered[i] = j.covered[i] || admits(rule.Regions, r.Region) && !rule.Match.rulesOut(r.Variant)
		source := &j.run.Merged[r.From]
		switch why := rule.Match.mismatch(r, source); {
		case why != "":
			note(&s.setAside, unmatched, why)
		case emulated(r) && !rule.AllowSimulated && !j.policy.AllowSimulated:
			note(&s.setAside, simulated, "the policy lacks allowSimulated: true")
		case j.admit(s, source, clockSkew, r.Verdict, r.Reason):
			j.counted[i] = true
		}
	}
	dropOtherVariants(samples, rule.Match)
	return samples
}

// dropOtherVariants leaves out the variants that a match does not ask for. Where
// a place has no other, the variant that it asks for is missing there.
func dropOtherVariants(samples map[stats.Cell]*sample, match *Match) {
	place := func(cell stats.Cell) stats.Cell {
		cell.Variant = ""
		return cell
	}
	others, wanted := map[stats.Cell]*sample{}, map[stats.Cell]bool{}
	for cell, s := range samples {
		if match.rulesOut(s.variant) {
			others[cell] = s
			delete(samples, cell)
		} else {
			wanted[place(cell)] = true
		}
	}
	for _, cell := range slices.SortedFunc(maps.Keys(others), stats.Cell.Compare) {
		missing := place(cell)
		if wanted[missing] {
			continue
		}
		missing.Variant = match.Variant.String()
		if samples[missing] == nil {
			samples[missing] = &sample{variant: match.Variant.asWritten()}
		}
		for cause, results := range others[cell].setAside {
			noteAll(&samples[missing].setAside, cause, *results)
		}
	}
}

// matrix expands a rule. Its globs range over every name in the evidence, even
// in what does not count: whatever ran once, or elsewhere, is expected here.
type matrix struct {
	scenarios, targets, regions []string
	// seen lists each scenario's cells that the rule's targets and regions admit.
	seen map[string][]stats.Cell
}

func newMatrix(rule Rule, samples map[stats.Cell]*sample) matrix {
	m := matrix{seen: map[string][]stats.Cell{}}
	var targets, regions []string
	for cell := range samples {
		m.scenarios = append(m.scenarios, cell.Scenario)
		targets = append(targets, cell.Target)
		if admits(rule.Targets, cell.Target) {
			regions = append(regions, cell.Region)
			if admits(rule.Regions, cell.Region) {
				m.seen[cell.Scenario] = append(m.seen[cell.Scenario], cell)
			}
		}
	}
	m.scenarios, targets, regions = distinct(m.scenarios), distinct(targets), distinct(regions)
	for _, glob := range rule.Targets {
		m.targets = append(m.targets, glob.among(targets)...)
	}
	for _, glob := range rule.Regions {
		m.regions = append(m.regions, glob.among(regions)...)
	}
	return m
}

// cells lists where a scenario needs evidence.
func (m matrix) cells(scenario string) []stats.Cell {
	var cells []stats.Cell
	for _, target := range orAny(m.targets) {
		for _, region := range orAny(m.regions) {
			// What the rule leaves open, the evidence fills in.
			found := len(cells)
			for _, cell := range m.seen[scenario] {
				if (m.targets == nil || cell.Target == target) && (m.regions == nil || cell.Region == region) {
					cells = append(cells, cell)
				}
			}
			if len(cells) == found {
				cells = append(cells, stats.Cell{Scenario: scenario, Target: target, Region: region})
			}
		}
	}
	return cells
}

func orAny(names []string) []string {
	if names == nil {
		return []string{""}
	}
	return names
}
