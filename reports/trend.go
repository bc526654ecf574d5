package reports

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/relapse/relapse/internal/results/stats"
	"github.com/relapse/relapse/internal/text/plaintext"
)

// axis is the results that differ in one key of their variant, and in nothing else.
type axis struct {
	stats.Cell
	key string
}

// stop is the results at one value of an axis.
type stop struct {
	tally
	// reason is that of the first result that neither held nor regressed.
	reason string
}

// trends says, for each scenario, at which values of the matrix its verdict changes.
func (r Run) trends() []string {
	axes := map[axis]map[string]*stop{}
	for _, result := range byVersion(r.Results) {
		for key, value := range result.Variant {
			others := maps.Clone(result.Variant)
			delete(others, key)
			at := axis{stats.Cell{Scenario: result.Scenario, Target: result.Target, Region: result.Region, Variant: others.String()}, key}
			if axes[at] == nil {
				axes[at] = map[string]*stop{}
			}
			if axes[at][value] == nil {
				axes[at][value] = &stop{}
			}
			s := axes[at][value]
			*s.of(result.Verdict)++
			if s.reason == "" && result.Verdict != Held && result.Verdict != Regressed {
				s.reason = result.Reason
			}
		}
	}
	var lines []string
	for at, stops := range axes {
		if text := trend(stops); text != "" {
			lines = append(lines, fmt.Sprintf("%s, by %s: %s", at.Cell, at.key, text))
		}
	}
	slices.Sort(lines)
	const limit = 100
	if len(lines) > limit {
		lines = append(lines[:limit], fmt.Sprintf("and %d more, in run.json", len(lines)-limit))
	}
	return lines
}

// trend is empty where every value has the same verdict. A value at which
// nothing was learnt is named apart, and never counts as a change.
func trend(stops map[string]*stop) string {
	values := slices.SortedFunc(maps.Keys(stops), compareValues)
	if !slices.ContainsFunc(values, func(v string) bool { return stops[v].worst() != stops[values[0]].worst() }) {
		return ""
	}
	var judged, unjudged []string
	for _, value := range values {
		if s := stops[value]; s.worst() == Held || s.worst() == Regressed {
			judged = append(judged, value)
		} else {
			unjudged = append(unjudged, fmt.Sprintf("%s at %s (%s)", s.worst(), value, plaintext.Cap(plaintext.Line(s.reason), 1<<10)))
		}
	}
	if len(judged) > 0 {
		unjudged = slices.Insert(unjudged, 0, changes(judged, stops))
	}
	return strings.Join(unjudged, "; ")
}

// changes reads "holds to 1.31.4, breaks from 1.32.2, holds again from 1.33.4",
// or for values that are no versions "breaks with large, holds with small".
func changes(values []string, stops map[string]*stop) string {
	ordered := !slices.ContainsFunc(values, func(v string) bool { return !semver.IsValid(asTag(v)) })
	var parts []string
	for start, end := 0, 0; start < len(values); start = end {
		s := stops[values[start]]
		for end++; ordered && end < len(values) && stops[values[end]].worst() == s.worst(); {
			end++
		}
		verb, where := "holds", "from "+values[start]
		if s.worst() == Regressed {
			verb = "breaks"
		}
		switch {
		case !ordered:
			where = "with " + values[start]
		case start == 0 && end == len(values):
			where = "at " + strings.Join(values, ", ")
		case start == 0:
			where, s = "to "+values[end-1], stops[values[end-1]]
		case len(parts) > 1:
			verb += " again"
		}
		if s.regressed > 0 && s.held > 0 {
			where += " (" + s.Label() + ")"
		}
		parts = append(parts, verb+" "+where)
	}
	return strings.Join(parts, ", ")
}
