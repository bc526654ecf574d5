// Package stats computes confidence bounds on failure rates, and compares regions. Its
// methods are exact, since approximations are wrong for the small counts of runs and
// failures that matter here.
package stats

import (
	"math"
	"sort"
	"strconv"

	"gonum.org/v1/gonum/mathext"
)

// alpha is the significance level of every bound and test here.
const alpha = 0.05

// Count is a number of runs, and how many of them failed.
type Count struct {
	Failures int `json:"failures"`
	Runs     int `json:"runs"`
}

// Rate is the share of runs that failed, and 0 without any.
func (c Count) Rate() float64 {
	return float64(c.Failures) / float64(max(c.Runs, 1))
}

// Upper is the one-sided 95% Clopper-Pearson upper bound on the failure rate.
func (c Count) Upper() float64 {
	if c.Failures >= c.Runs {
		return 1
	}
	return mathext.InvRegIncBeta(float64(c.Failures+1), float64(c.Runs-c.Failures), 1-alpha)
}

// Lower is the one-sided 95% Clopper-Pearson lower bound on the failure rate.
func (c Count) Lower() float64 {
	return 1 - Count{Failures: c.Runs - c.Failures, Runs: c.Runs}.Upper()
}

// MoreNeeded is how many further runs, all clean, bring Upper down to rate.
// It stops counting at a billion.
func (c Count) MoreNeeded(rate float64) int {
	enough := func(more int) bool { return Count{c.Failures, c.Runs + more}.Upper() <= rate }
	limit := 1
	for limit < 1e9 && !enough(limit) {
		limit *= 2
	}
	return sort.Search(limit, enough)
}

// Percent writes a rate with three significant digits at most.
func Percent(rate float64) string {
	if rate <= 0 {
		return "0%"
	}
	scale := math.Pow(10, 2-math.Floor(math.Log10(rate*100)))
	return strconv.FormatFloat(math.Round(rate*100*scale)/scale, 'f', -1, 64) + "%"
}
