// Package fieldpath flattens Kubernetes objects to the values that are worth
// comparing, and writes the CEL that finds those values again.
package fieldpath

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Step is one step into an object: a key of a map, or the items of a list.
type Step struct {
	Key string
	// Items says that the step goes into a list. With By, it takes only the items
	// whose field By has the value Key.
	Items bool
	By    string
}

// Path leads to values. The order of a list's items is no part of it.
type Path []Step

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// String reads "status.conditions[type=Ready].status".
func (p Path) String() string {
	var text strings.Builder
	for _, s := range p {
		switch {
		case s.By != "":
			text.WriteString("[" + s.By + "=" + s.Key + "]")
		case s.Items:
			text.WriteString("[*]")
		case identifier.MatchString(s.Key):
			text.WriteString("." + s.Key)
		default:
			fmt.Fprintf(&text, "[%q]", s.Key)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// Under says whether the path starts with these keys.
func (p Path) Under(keys ...string) bool {
	return len(p) >= len(keys) && slices.EqualFunc(p[:len(keys)], keys, func(s Step, key string) bool { return !s.Items && s.Key == key })
}

// Field is one string, number or boolean of an object.
type Field struct {
	Path  Path
	Value any
}

func (f Field) String() string { return f.Path.String() + "=" + Format(f.Value) }

// Format writes a value as CEL does, and a symbol as it is.
func Format(value any) string {
	if text, ok := value.(string); ok && !IsSymbolic(text) {
		return fmt.Sprintf("%q", text)
	}
	return fmt.Sprint(value)
}

// Symbol returns what stands for a value that differs from run to run, such as a UID.
func Symbol(meaning string) string { return "‹" + meaning + "›" }

// IsSymbolic says whether a value holds a symbol.
func IsSymbolic(value any) bool {
	text, _ := value.(string)
	return strings.Contains(text, "‹")
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z| ?[+-]\d\d:?\d\d)?`)

// Flatten lists an object's values in a fixed order. It leaves out what changes
// when nothing of substance has: versions, managed fields, messages, all of a
// condition but its status, and zero values. A timestamp becomes a symbol.
func Flatten(object map[string]any) (fields []Field) {
	var walk func(Path, any)
	walk = func(path Path, value any) {
		switch v := value.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(v)) {
				if !isNoise(path, key) {
					walk(append(slices.Clip(path), Step{Key: key}), v[key])
				}
			}
		case []any:
			for _, item := range v {
				walk(append(slices.Clip(path), stepInto(item)), item)
			}
		case string:
			if strings.Contains(v, ":") {
				v = timestamp.ReplaceAllLiteralString(v, Symbol("time"))
			}
			if v != "" {
				fields = append(fields, Field{path, v})
			}
		default:
			if !slices.Contains([]any{nil, false, int64(0), float64(0)}, value) {
				fields = append(fields, Field{path, value})
			}
		}
	}
	walk(nil, object)
	return fields
}

func isNoise(parent Path, key string) bool {
	switch n := len(parent); {
	case n == 0:
		return key == "apiVersion" || key == "kind"
	case n == 1 && parent.Under("metadata"):
		return slices.Contains([]string{"resourceVersion", "managedFields", "generation", "creationTimestamp", "uid", "selfLink", "namespace"}, key)
	case !parent.Under("status"):
		return key == "resourceVersion"
	case n > 1 && parent[n-1].By == "type" && parent[n-2].Key == "conditions":
		return key != "status"
	}
	return key == "message" || key == "resourceVersion"
}

func stepInto(item any) Step {
	fields, _ := item.(map[string]any)
	for _, by := range []string{"type", "name"} {
		if key, _ := fields[by].(string); key != "" {
			return Step{Items: true, By: by, Key: key}
		}
	}
	return Step{Items: true}
}

// Diff returns the values that only after has, and those that only before has.
func Diff(before, after []Field) (added, removed []Field) {
	return without(after, before), without(before, after)
}

func without(fields, others []Field) (rest []Field) {
	counts := make(map[string]int, len(others))
	for _, f := range others {
		counts[f.String()]++
	}
	for _, f := range fields {
		key := f.String()
		if counts[key]--; counts[key] < 0 {
			rest = append(rest, f)
		}
	}
	return rest
}
