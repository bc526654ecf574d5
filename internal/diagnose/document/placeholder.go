package document

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// placeholder matches an unrendered value: ${VAR}, $VAR, $(VAR), {{ .Value }} and <name>.
var placeholder = regexp.MustCompile(`\$[{(A-Za-z_]|\{\{|<[^<>]+>`)

// HasPlaceholder reports whether a name or label value has yet to be filled in.
func HasPlaceholder(text string) bool {
	return strings.ContainsAny(text, "${<") && placeholder.MatchString(text)
}

var substitution = regexp.MustCompile(`\{\{.*?\}\}+|\$\{(?:[^{}\n]|\{[^{}\n]*\})*\}`)

// syntax holds the characters in a placeholder that YAML could parse as its own syntax.
const syntax = `{}[],:#"'\`

// maskBase is the start of the Unicode private-use range to which mask moves those characters.
const maskBase = 0xF700

// mask makes each placeholder a plain word, wherever it stands; unmask undoes it.
func mask(text []byte) []byte {
	if !bytes.Contains(text, []byte("{{")) && !bytes.Contains(text, []byte("${")) {
		return text
	}
	return substitution.ReplaceAllFunc(text, func(match []byte) []byte {
		return bytes.Map(func(r rune) rune {
			if strings.ContainsRune(syntax, r) {
				return maskBase + r
			}
			return r
		}, match)
	})
}

func unmask(text string) string {
	return strings.Map(func(r rune) rune {
		if r > maskBase && r < maskBase+0x80 {
			return r - maskBase
		}
		return r
	}, text)
}

var variable = regexp.MustCompile(substitution.String() + `|\$\([^()]*\)|\$[A-Za-z_]\w*`)

// MayBeEqual reports whether two different texts could become one once their variables
// are filled in. ${A}-md-0 and ${A}-md-1 cannot. A <name> is a blank for a person to
// fill in, not a variable, so different names count as different values.
func MayBeEqual(a, b string) bool {
	x, y := symbols(a), symbols(b)
	for len(x) > 0 && len(y) > 0 && x[0] == y[0] {
		x, y = x[1:], y[1:]
	}
	for len(x) > 0 && len(y) > 0 && x[len(x)-1] == y[len(y)-1] {
		x, y = x[:len(x)-1], y[:len(y)-1]
	}
	isVariable := func(symbol string) bool { return len(symbol) > 1 }
	if len(x) == 0 || len(y) == 0 {
		return !slices.ContainsFunc(append(x, y...), func(symbol string) bool { return !isVariable(symbol) })
	}
	return (isVariable(x[0]) || isVariable(y[0])) && (isVariable(x[len(x)-1]) || isVariable(y[len(y)-1]))
}

// symbols splits text into whole variables and single bytes.
func symbols(text string) []string {
	var parts []string
	at := 0
	for _, span := range append(variable.FindAllStringIndex(text, -1), []int{len(text), len(text)}) {
		for ; at < span[0]; at++ {
			parts = append(parts, text[at:at+1])
		}
		if at = span[1]; span[0] < span[1] {
			parts = append(parts, text[span[0]:span[1]])
		}
	}
	return parts
}
