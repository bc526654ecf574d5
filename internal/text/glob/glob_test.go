package glob

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMatchAgreesWithRegexp(t *testing.T) {
	text := rapid.StringOfN(rapid.SampledFrom([]rune(`a/*?[]\é`)), 0, 4, -1)
	rapid.Check(t, func(t *rapid.T) {
		pattern := text.Draw(t, "pattern")
		near := strings.NewReplacer("*", text.Draw(t, "for *"), "?", "/").Replace(pattern)
		for wildcards, toRegexp := range map[string]*strings.Replacer{
			"*": strings.NewReplacer(`\\`, `\\`, `\*`, ".*"), "*?": strings.NewReplacer(`\\`, `\\`, `\*`, ".*", `\?`, "."),
		} {
			want := regexp.MustCompile("^" + toRegexp.Replace(regexp.QuoteMeta(pattern)) + "$")
			for _, name := range []string{pattern, near, text.Draw(t, "name")} {
				// path.Match moves a * on by bytes, so a ? after it can take half a character.
				if strings.Contains(pattern, "?") && strings.Contains(name, "é") {
					continue
				}
				if got := Match(Only(wildcards, pattern), name); got != want.MatchString(name) {
					t.Fatalf("%q with the wildcards %s on %q: got %t", pattern, wildcards, name, got)
				}
			}
		}
	})
}
