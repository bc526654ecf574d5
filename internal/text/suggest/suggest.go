// Package suggest builds "did you mean" errors for misspelt names.
package suggest

import (
	"fmt"
	"slices"
	"strings"
)

// Unknown returns the error for a name that is not in known. It suggests the closest
// name, or lists them all if there are few.
func Unknown(what, name string, known []string) error {
	known = slices.Sorted(slices.Values(known))
	best, nearest := "", len(name)/3+2
	for _, candidate := range known {
		if d := distance(strings.ToLower(name), strings.ToLower(candidate)); d < nearest {
			best, nearest = candidate, d
		}
	}
	switch {
	case best != "":
		return fmt.Errorf("unknown %s %q; did you mean %q?", what, name, best)
	case len(known) > 0 && len(known) <= 20:
		return fmt.Errorf("unknown %s %q; choose from %s", what, name, strings.Join(known, ", "))
	}
	return fmt.Errorf("unknown %s %q", what, name)
}

// distance is the Levenshtein edit distance.
func distance(a, b string) int {
	if len(a) > 200 {
		return len(a)
	}
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
