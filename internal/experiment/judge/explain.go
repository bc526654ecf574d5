package judge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/text/nested"
	"github.com/relapse/relapse/internal/text/redact"
)

// Bounds on an explanation, which is one line of a report.
const (
	maxValues      = 8
	maxItems       = 3
	maxValueLength = 200
	maxLogLine     = 1500
)

func (e *Expression) readsFieldsOf(variable string) bool {
	return slices.ContainsFunc(e.reads.values, func(r read) bool { return r.path[0] == variable && len(r.path) > 2 })
}

// ReadsField says whether the expression reads a field of that name, of anything.
func (e *Expression) ReadsField(name string) bool {
	return slices.ContainsFunc(e.reads.values, func(r read) bool { return slices.Contains(r.path[1:], name) })
}

// explain words the values that the expression reads, such as
// `status.conditions[Suspended].status is "True"`.
func (e *Expression) explain(variables map[string]any) []string {
	var lines []string
	for _, r := range e.reads.values {
		root, x := r.path[0], explainer{r.counted, e.reads.literals, &lines}
		switch {
		case root == "objects" && len(r.path) <= 2, root == "object" && len(r.path) == 1:
			// The finding has counted and named these.
		case root == "object":
			x.walk("", variables[root], r.path[1:])
		case len(r.path) == 1 && root != "oldObject":
			explainer{true, nil, &lines}.walk(root, variables[root], nil)
		case len(r.path) > 1:
			x.walk(root, variables[root], r.path[1:])
		}
	}
	if len(lines) > maxValues {
		lines = append(lines[:maxValues], "...")
	}
	return lines
}

type explainer struct {
	counted  bool
	literals map[string]bool
	lines    *[]string
}

func (x explainer) say(where, what string) {
	if line := strings.TrimSpace(where + " " + what); !slices.Contains(*x.lines, line) {
		*x.lines = append(*x.lines, line)
	}
}

func (x explainer) walk(where string, value any, rest path) {
	fields, isMap := value.(Object)
	if isMap && Name(fields) != "" {
		fields = redact.Fields(fields)
		value = fields
	}
	items, isList := value.([]any)
	line, isText := value.(string)
	switch {
	case value == nil:
		x.say(where, "is not set")
	case len(rest) > 0 && rest[0] == everyItem && isList:
		x.walkItems(where, items, rest[1:])
	case len(rest) > 0 && rest[0] == everyItem && isMap:
		x.say(where, "has the keys "+brief(strings.Join(slices.Sorted(maps.Keys(fields)), " ")))
	case len(rest) > 0 && isMap:
		x.walk(strings.TrimPrefix(where+"."+rest[0], "."), fields[rest[0]], rest[1:])
	case where == "text" && isText && len(line) > maxValueLength && len(line) <= maxLogLine:
		// A controller logs the cause at the end of a long line.
		x.say(where, "is "+line)
	case x.counted && (isList || isMap):
		x.say(where, fmt.Sprintf("has the size %d", len(items)+len(fields)))
	default:
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(value) // it came from JSON
		x.say(where, "is "+brief(strings.TrimSpace(text.String())))
	}
}

// walkItems shows the items that the expression names, or else the first few.
func (x explainer) walkItems(where string, items []any, rest path) {
	if len(items) == 0 {
		x.say(where, "is empty")
	}
	named := slices.DeleteFunc(slices.Clone(items), func(item any) bool { return !x.literals[label(item)] })
	if len(named) > 0 {
		items = named
	}
	for i, item := range items[:min(len(items), maxItems)] {
		fields, _ := item.(Object)
		name := label(item)
		// The field that gives the label needs no line of its own.
		if len(named) == 0 || name == "" || nested.Text(fields, rest...) != name {
			x.walk(fmt.Sprintf("%s[%s]", where, cmp.Or(name, fmt.Sprint(i))), item, rest)
		}
	}
}

// label is what people call an item of a list: an object's name, a condition's
// type or a taint's key.
func label(item any) string {
	fields, _ := item.(Object)
	return cmp.Or(Name(fields), nested.Text(fields, "type"), nested.Text(fields, "key"))
}

// brief leaves a long value out. Cutting it could leave half of a secret, which
// redaction would no longer recognise.
func brief(value string) string {
	if len(value) > maxValueLength {
		return fmt.Sprintf("a value of %d bytes", len(value))
	}
	return value
}
