package fieldpath

import (
	"fmt"
	"slices"
	"strings"
)

// Expressible says whether CEL can follow the path in another run.
func (p Path) Expressible() bool {
	return !slices.ContainsFunc(p, func(s Step) bool { return IsSymbolic(s.Key) })
}

// Count returns CEL for how often the objects of a list have the field's value.
// A symbolic value stands for any text.
func (f Field) Count(list string) string {
	if IsSymbolic(f.Value) {
		return f.CountWhere(list, `%s != ""`)
	}
	return f.CountWhere(list, "%s == %s", Format(f.Value))
}

// CountWhere returns CEL for how many values at the field's path pass a test. The
// test is a format, whose first argument is the value.
func (f Field) CountWhere(list, test string, args ...any) string {
	item := "x"
	for _, s := range f.Path {
		if !s.Items {
			item += selectKey(s.Key)
			continue
		}
		if item != "x" {
			item += ".orValue([])"
		}
		if only := strings.Trim(list, "[]"); only != list && identifier.MatchString(only) {
			list = only + item[1:]
		} else {
			list = fmt.Sprintf("%s.map(x, %s).flatten()", list, item)
		}
		if item = "x"; s.By != "" {
			list += fmt.Sprintf(`.filter(x, x.?%s.orValue("") == %q)`, s.By, s.Key)
		}
	}
	if item != "x" {
		item += ".orValue(" + zeroOf(f.Value) + ")"
	}
	return fmt.Sprintf("size(%s.filter(x, %s))", list, fmt.Sprintf(test, append([]any{item}, args...)...))
}

func selectKey(key string) string {
	if identifier.MatchString(key) && !slices.Contains([]string{"in", "null", "true", "false"}, key) {
		return ".?" + key
	}
	return fmt.Sprintf("[?%q]", key)
}

func zeroOf(value any) string {
	switch value.(type) {
	case string:
		return `""`
	case bool:
		return "false"
	case float64:
		return "dyn(0)"
	}
	return "0"
}
