package reports

import (
	"fmt"
	"slices"
	"strings"
)

// worstFirst ranks the verdicts as exit codes do.
var worstFirst = []Verdict{Regressed, Error, Inconclusive, Held, Skipped}

func (v Verdict) rank() int { return slices.Index(worstFirst, v) }

// failed is true of every result that ran and did not hold.
func (v Verdict) failed() bool { return v != Held && v != Skipped }

// tally counts results by verdict.
type tally struct{ held, regressed, errored, inconclusive, skipped int }

func tallyOf(results []Result) tally {
	var t tally
	for i := range results {
		*t.of(results[i].Verdict)++
	}
	return t
}

// of returns the counter for a verdict. An unknown verdict counts as an error.
func (t *tally) of(v Verdict) *int {
	switch v {
	case Held:
		return &t.held
	case Regressed:
		return &t.regressed
	case Inconclusive:
		return &t.inconclusive
	case Skipped:
		return &t.skipped
	}
	return &t.errored
}

func (t tally) failures() int { return t.regressed + t.errored + t.inconclusive }
func (t tally) runs() int     { return t.held + t.failures() }

func (t tally) worst() Verdict {
	for _, v := range worstFirst {
		if *t.of(v) > 0 {
			return v
		}
	}
	return Skipped
}

// String reads "1 regressed, 5 held".
func (t tally) String() string {
	var parts []string
	for _, v := range worstFirst {
		if n := *t.of(v); n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, v))
		}
	}
	return strings.Join(parts, ", ")
}

// ExitCode is the status that a process should end with after this run: 130
// if it was interrupted, else 1 for a regression, 4 for an error, 3 for an
// inconclusive result or where nothing ran, and 0 otherwise.
func (r Run) ExitCode() int {
	t := tallyOf(r.Results)
	switch {
	case r.Interrupted:
		return 130
	case t.regressed > 0:
		return 1
	case t.errored > 0 || len(r.Errors) > 0:
		return 4
	case t.inconclusive > 0:
		return 3
	case len(r.Results) == 0 && r.Shard != nil:
		return 0 // more shards than work; the others ran it all
	case t.held == 0:
		return 3
	}
	return 0
}
