// Package glob matches names against patterns.
package glob

import (
	"path"
	"strings"
)

// Match is path.Match for names that are not paths: * and ? match a slash too.
// A malformed pattern matches nothing.
func Match(pattern, name string) bool {
	// path.Match stops at a slash, so both sides get a NUL in its place.
	matched, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}

// Only returns pattern with every special character quoted but those in
// wildcards, for formats whose names are full of brackets and backslashes.
func Only(wildcards, pattern string) string {
	for _, special := range []string{`\`, "[", "?", "*"} {
		if !strings.Contains(wildcards, special) {
			pattern = strings.ReplaceAll(pattern, special, `\`+special)
		}
	}
	return pattern
}
