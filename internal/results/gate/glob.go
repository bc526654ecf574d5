package gate

import (
	"path"
	"slices"
	"strings"
)

// Glob is a name in which * stands for any text and ? for one character.
// Nothing else is special: the names of tests are full of brackets and slashes.
type Glob string

var (
	// path.Match stops a * at a slash, so both sides get a NUL in its place.
	asPattern = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `/`, "\x00")
	asName    = strings.NewReplacer(`/`, "\x00")
)

func (g Glob) matches(name string) bool {
	if g.literal() {
		return string(g) == name
	}
	matched, _ := path.Match(asPattern.Replace(string(g)), asName.Replace(name))
	return matched
}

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
