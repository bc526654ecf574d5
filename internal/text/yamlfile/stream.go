package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// SyntaxError says why a text is not YAML.
type SyntaxError struct {
	// Line is 0 where the parser names none.
	Line  int
	Cause string
}

func (e *SyntaxError) Error() string { return "not valid YAML: " + e.Cause }

// Documents yields the root of each document in UTF-8 text, as it is written,
// and ends after an error. It sets no limit on what aliases expand to.
func Documents(text []byte) iter.Seq2[*yaml.Node, *SyntaxError] {
	return func(yield func(*yaml.Node, *SyntaxError) bool) {
		for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
			var doc yaml.Node
			if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				yield(nil, explain(err, text))
				return
			}
			if len(doc.Content) > 0 && !yield(doc.Content[0], nil) {
				return
			}
		}
	}
}

// The parser's errors have no type, so the line is read from the text.
var parserError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

func explain(err error, text []byte) *SyntaxError {
	m := parserError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(m[1])
	if m[2] == "found character that cannot start any token" {
		// The parser leaves the number out on the first line.
		return &SyntaxError{max(line, 1), "a tab, @, % or ` cannot start a value; indent with spaces, or use quotes"}
	}
	if strings.Contains(m[2], "expected ',' or") {
		// The parser's line is at or before the start of the braces.
		number := 0
		for source := range bytes.Lines(text) {
			if number++; number >= line && number <= line+10 && unquotedOptional.Match(quoted.ReplaceAll(source, nil)) {
				return &SyntaxError{number, "inside { } or [ ], YAML reads the ? of .? as its own syntax; put the expression in quotes"}
			}
		}
	}
	return &SyntaxError{line, m[2]}
}

var (
	quoted           = regexp.MustCompile(`"[^"]*"|'[^']*'`)
	unquotedOptional = regexp.MustCompile(`[{\[].*\.\?|\.\?.*[,}\]]\s*$`)
)
