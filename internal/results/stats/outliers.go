package stats

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/combin"
)

// Cell is one scenario on one target in one region, in one variant.
type Cell struct {
	Scenario string `json:"scenario,omitempty"`
	Target   string `json:"target,omitempty"`
	Region   string `json:"region,omitempty"`
	// Variant reads "kubernetes=1.32.3", and is empty outside a matrix.
	Variant string `json:"variant,omitempty"`
}

// Compare orders cells by scenario, target, region and variant.
func (c Cell) Compare(other Cell) int {
	return cmp.Or(cmp.Compare(c.Scenario, other.Scenario), cmp.Compare(c.Target, other.Target), cmp.Compare(c.Region, other.Region), cmp.Compare(c.Variant, other.Variant))
}

// String reads "nodes-pool-canary on aks in uksouth".
func (c Cell) String() string {
	text := c.Scenario
	if c.Target != "" {
		text += " on " + c.Target
	}
	if c.Region != "" {
		text += " in " + c.Region
	}
	if c.Variant != "" {
		text += " with " + c.Variant
	}
	return text
}

// Outlier is a region where a scenario fails more often than in the others.
type Outlier struct {
	Cell
	Here      Count `json:"here"`
	Elsewhere Count `json:"elsewhere"`
	// P has been multiplied by the number of Comparisons.
	P           float64 `json:"p"`
	Comparisons int     `json:"comparisons"`
}

func (o Outlier) String() string {
	p := fmt.Sprintf("p = %.2g", o.P)
	if o.P < 1e-12 {
		p = "p < 1e-12"
	}
	return fmt.Sprintf("%s is worse than the other regions for %s: %d of %d runs failed there, %d of %d elsewhere (one-sided Fisher test, %s, corrected for %d comparisons)",
		o.Region, everywhere(o.Cell), o.Here.Failures, o.Here.Runs, o.Elsewhere.Failures, o.Elsewhere.Runs, p, o.Comparisons)
}

// Outliers compares each region with the other regions of the same scenario and
// target, and returns those that are worse, the most significant first. With
// Bonferroni's correction over all cells, the chance that any is named wrongly is 5%
// at most.
func Outliers(counts map[Cell]Count) []Outlier {
	totals := map[Cell]Count{}
	for cell, count := range counts {
		if cell.Region != "" {
			total := totals[everywhere(cell)]
			totals[everywhere(cell)] = Count{total.Failures + count.Failures, total.Runs + count.Runs}
		}
	}
	var compared []Outlier
	for cell, here := range counts {
		total := totals[everywhere(cell)]
		if cell.Region != "" && here.Runs > 0 && total.Runs > here.Runs {
			compared = append(compared, Outlier{Cell: cell, Here: here, Elsewhere: Count{total.Failures - here.Failures, total.Runs - here.Runs}})
		}
	}
	var worse []Outlier
	for _, o := range compared {
		o.Comparisons = len(compared)
		if o.P = fisher(o.Here, o.Elsewhere) * float64(o.Comparisons); o.P < alpha {
			worse = append(worse, o)
		}
	}
	slices.SortFunc(worse, func(a, b Outlier) int { return cmp.Or(cmp.Compare(a.P, b.P), a.Compare(b.Cell)) })
	return worse
}

func everywhere(c Cell) Cell {
	c.Region = ""
	return c
}

// fisher is the chance that, with one failure rate for both, a would get at
// least its share of all the failures: the hypergeometric upper tail.
func fisher(a, b Count) float64 {
	logChoose := func(n, k int) float64 { return combin.LogGeneralizedBinomial(float64(n), float64(k)) }
	failures := a.Failures + b.Failures
	all := logChoose(a.Runs+b.Runs, failures)
	p := 0.0
	for k := a.Failures; k <= min(failures, a.Runs); k++ {
		p += math.Exp(logChoose(a.Runs, k) + logChoose(b.Runs, failures-k) - all)
	}
	return min(p, 1)
}
