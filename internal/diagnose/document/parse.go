package document

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
)

// The limits. A dump of 5,000 nodes is 50 to 200 MB of JSON, or half that of
// YAML, with 2 to 10 million values.
const (
	MaxJSONBytes = 1 << 30
	MaxYAMLBytes = 256 << 20
	MaxDepth     = 256
	MaxValues    = 64 << 20
)

// Error says where and why a text cannot be read.
type Error struct {
	// Line is 0 if the error is not on a particular line.
	Line   int
	Reason string
	// Limit is set where the text may be valid but is past a limit.
	Limit bool
}

func (e *Error) Error() string { return e.Reason }

// TooLarge is the error for a text of more than limit bytes.
func TooLarge(limit int) error {
	return &Error{Reason: fmt.Sprintf("larger than the limit of %d MiB; split it, or use check --context", limit>>20), Limit: true}
}

func tooDeep(line int) error {
	return &Error{line, fmt.Sprintf("nested deeper than the limit of %d levels", MaxDepth), true}
}

func tooMany(line int) error {
	return &Error{line, fmt.Sprintf("more values than the limit of %d", MaxValues), true}
}

// File is what a text holds.
type File struct {
	// Documents leaves out the empty ones. The items of a long kubectl List in
	// YAML come as several arrays, and then the List with the rest of them.
	Documents []Value
	// Templates are the documents that are not YAML until they are rendered.
	Templates []Template
}

// Template is a YAML document that cannot be parsed until its placeholders are rendered.
type Template struct {
	Line int
	// Kind is its Kubernetes kind, where that is written out.
	Kind string
}

// Parse reads UTF-8 text that holds JSON values or YAML documents. Its errors
// are of type *Error. The result refers to text, which must not change.
func Parse(text []byte) (File, error) {
	if len(text) > MaxJSONBytes {
		return File{}, TooLarge(MaxJSONBytes)
	}
	start, ok := jsonStart(text)
	if !ok {
		return parseYAML(text)
	}
	values, err := parseJSON(text, start)
	var parseErr *Error
	// YAML's flow style, and JSON between --- lines, begin as JSON does.
	if errors.As(err, &parseErr) && !parseErr.Limit && len(text) < 4<<20 && yamlOnly.Match(text) {
		if file, yamlErr := parseYAML(text); yamlErr == nil {
			return file, nil
		}
	}
	return File{Documents: values}, err
}

// IsJSON reports whether Parse will try the text as JSON.
func IsJSON(text []byte) bool {
	_, ok := jsonStart(text)
	return ok
}

var (
	jsonLine = regexp.MustCompile(`^\s*(\{\s*($|["}/])|\[\s*($|[\[\]{"/])|//|/\*)`)
	yamlLine = regexp.MustCompile(`^\s*(---|- |#|\{\{|[a-z][\w.-]*:(\s|$))`)
	yamlOnly = regexp.MustCompile(`(?m)^\s*(---|#|[a-zA-Z]\w*: )|\$\{|\{\{`)
)

// jsonStart finds where JSON begins, skipping a few lines of other text such as az's
// warnings or a pasted command.
func jsonStart(text []byte) (offset int, ok bool) {
	prose := 0
	for line := range bytes.Lines(text) {
		head := line[:min(len(line), 256)]
		switch {
		case jsonLine.Match(head):
			return offset, true
		case yamlLine.Match(head) && !bytes.HasPrefix(head, []byte("warning")), prose == 20:
			return 0, false
		case len(bytes.TrimSpace(head)) > 0:
			prose++
		}
		offset += len(line)
	}
	return 0, false
}
