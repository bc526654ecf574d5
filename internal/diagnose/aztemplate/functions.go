package aztemplate

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// call applies a template function. The result is unresolved if the function is not
// supported or cannot take these arguments.
func (s *scope) call(name string, args []any) any {
	if !s.spend(weight(args, s.steps)) {
		return unresolved(name + "(...)")
	}
	if value, ok := s.apply(strings.ToLower(name), args); ok {
		return value
	}
	spelt := make([]string, len(args))
	for i, arg := range args {
		if spelt[i] = text(arg); !IsUnresolved(spelt[i]) {
			spelt[i] = "'" + spelt[i] + "'"
		}
	}
	return unresolved(name + "(" + strings.Join(spelt, ", ") + ")")
}

// weight is the size of a value, counted no further than limit.
func weight(value any, limit int) int {
	total := 1
	switch v := value.(type) {
	case string:
		total += len(v) / 8
	case []any:
		for i := 0; i < len(v) && total <= limit; i++ {
			total += weight(v[i], limit-total)
		}
	case object:
		for _, field := range v {
			if total <= limit {
				total += weight(field, limit-total)
			}
		}
	}
	return total
}

var formatItem = regexp.MustCompile(`\{\{|\}\}|\{[^{}]*\}`)

func (s *scope) apply(name string, args []any) (any, bool) {
	padded := append(slices.Clone(args), nil, nil, nil)
	first, second := padded[0], padded[1]
	list, isList := first.([]any)
	fields, isObject := first.(object)

	// These functions accept unresolved arguments.
	switch name {
	case "parameters":
		return s.parameter(text(first))
	case "variables":
		return s.variable(text(first))
	case "copyindex":
		return s.copyIndex(args)
	case "if":
		condition, ok := first.(bool)
		if condition {
			return second, true
		}
		return padded[2], ok
	case "and", "or":
		decisive := name == "or"
		if slices.ContainsFunc(args, func(arg any) bool { return arg == any(decisive) }) {
			return decisive, true
		}
		return !decisive, !hasUnresolved(args)
	case "concat":
		return concat(args)
	case "format":
		return format(args)
	case "createarray":
		return append([]any{}, args...), true
	case "createobject":
		created := object{}
		for i := 0; i+1 < len(args); i += 2 {
			created[strings.ToLower(text(args[i]))] = args[i+1]
		}
		return created, true
	case "length", "empty":
		size := len(list) + len(fields)
		if !isList && !isObject {
			size = len(text(first))
		}
		known := isList || isObject || !hasUnresolved(first)
		if name == "empty" {
			return size == 0, known
		}
		return size, known
	case "coalesce":
		i := slices.IndexFunc(args, func(arg any) bool { return arg != nil })
		return padded[max(i, 0)], true
	case "tryget", "contains":
		if field, has := fields[strings.ToLower(text(second))]; isObject && !hasUnresolved(second) && len(args) == 2 {
			if name == "contains" {
				return has, true
			}
			return field, true
		}
	case "tolower":
		return strings.ToLower(text(first)), true
	}
	if hasUnresolved(args) {
		return nil, false
	}
	return applyKnown(name, padded)
}

// applyKnown holds the functions that need every argument resolved. args is padded with nils.
func applyKnown(name string, args []any) (any, bool) {
	list, isList := args[0].([]any)
	str, isString := args[0].(string)
	a, firstIsInt := args[0].(int)
	b, secondIsInt := args[1].(int)
	numbers := firstIsInt && secondIsInt
	switch name {
	case "true", "false":
		return name == "true", true
	case "null":
		return nil, true
	case "json":
		value, ok := map[string]any{"null": nil, "[]": []any{}, "{}": object{}, "true": true, "false": false}[str]
		return value, ok
	case "not":
		value, ok := args[0].(bool)
		return !value, ok
	case "bool":
		value, err := strconv.ParseBool(strings.ToLower(text(args[0])))
		return value, err == nil
	case "int":
		value, err := strconv.Atoi(text(args[0]))
		return value, err == nil
	case "equals":
		return reflect.DeepEqual(args[0], args[1]), true
	case "greater":
		return a > b, numbers
	case "less":
		return a < b, numbers
	case "add":
		return a + b, numbers
	case "sub":
		return a - b, numbers
	case "string":
		return text(args[0]), true
	case "toupper":
		return strings.ToUpper(str), isString
	case "trim":
		return strings.TrimSpace(str), isString
	case "replace":
		old, with := text(args[1]), text(args[2])
		if !isString || old == "" || strings.Count(str, old)*len(with) > maxText {
			return nil, false
		}
		return strings.ReplaceAll(str, old, with), true
	case "split":
		separator, ok := args[1].(string)
		var parts []any
		for part := range strings.SplitSeq(str, separator) {
			parts = append(parts, part)
		}
		return parts, ok && isString
	case "first", "last":
		if len(list) == 0 {
			return nil, false
		}
		if name == "first" {
			return list[0], true
		}
		return list[len(list)-1], true
	case "take":
		return str[:min(max(b, 0), len(str))], isString && secondIsInt
	case "contains":
		if isList {
			return slices.ContainsFunc(list, func(item any) bool { return reflect.DeepEqual(item, args[1]) }), true
		}
		return strings.Contains(str, text(args[1])), isString
	case "range":
		numbered := []any{}
		for i := range min(b, maxCopies) {
			numbered = append(numbered, a+i)
		}
		return numbered, numbers && b <= maxCopies
	}
	return nil, false
}

// maxText bounds the functions that could multiply a string's length.
const maxText = 1 << 16

func concat(args []any) (any, bool) {
	if !slices.ContainsFunc(args, func(arg any) bool { _, ok := arg.([]any); return ok }) {
		var joined strings.Builder
		for _, arg := range args {
			joined.WriteString(text(arg))
		}
		return joined.String(), true
	}
	joined := []any{}
	for _, arg := range args {
		list, ok := arg.([]any)
		if !ok {
			return nil, false
		}
		joined = append(joined, list...)
	}
	return joined, true
}

func format(args []any) (any, bool) {
	if len(args) == 0 {
		return nil, false
	}
	ok, size := true, 0
	formatted := formatItem.ReplaceAllStringFunc(text(args[0]), func(item string) string {
		if item == "{{" || item == "}}" {
			return item[:1]
		}
		i, err := strconv.Atoi(item[1 : len(item)-1])
		if ok = ok && err == nil && i >= 0 && i < len(args)-1 && size < maxText; !ok {
			return ""
		}
		size += len(text(args[i+1]))
		return text(args[i+1])
	})
	return formatted, ok
}
