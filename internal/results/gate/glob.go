package gate

import (
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/text/glob"
)

// Glob is a name in which * stands for any text and ? for one character.
// Nothing else is special: the names of tests are full of brackets and slashes.
type Glob string

func (g Glob) matches(name string) bool { return glob.Match(glob.Only("*?", string(g)), name) }

func (g Glob) literal() bool { return !strings.ContainsAny(string(g), "*?") }

// among returns the names that g matches. Where there is none it returns g
// itself, for which no evidence will be found.
func (g Glob) among(names []string) []string {
	matched := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !g.matches(name) })
	if len(matched) == 0 {
		return []string{string(g)}
	}
	return matched
}

// admits is true if any of the globs matches, or if there are none.
func admits(globs []Glob, name string) bool {
	return len(globs) == 0 || slices.ContainsFunc(globs, func(g Glob) bool { return g.matches(name) })
}
