package cloud

import (
	"maps"
	"slices"
	"strings"
)

// merge applies patch to base and modifies neither. It is a JSON merge patch, except
// that lists of named objects, which ARM uses for child resources, merge by name.
func merge(base, patch any) any {
	switch patch := patch.(type) {
	case map[string]any:
		merged := map[string]any{}
		if base, ok := base.(map[string]any); ok {
			maps.Copy(merged, base)
		}
		for key, value := range patch {
			if value == nil {
				delete(merged, key)
			} else {
				merged[key] = merge(merged[key], value)
			}
		}
		return merged
	case []any:
		if len(patch) == 0 || slices.ContainsFunc(patch, func(item any) bool { return nameOf(item) == "" }) {
			return patch
		}
		list, _ := base.([]any)
		merged := slices.Clone(list)
		for _, item := range patch {
			if i := slices.IndexFunc(merged, func(old any) bool { return strings.EqualFold(nameOf(old), nameOf(item)) }); i >= 0 {
				merged[i] = merge(merged[i], item)
			} else {
				merged = append(merged, merge(nil, item))
			}
		}
		return merged
	}
	return patch
}

func nameOf(item any) string {
	object, _ := item.(map[string]any)
	name, _ := object["name"].(string)
	return name
}

// without returns a copy of value without the field at the path keys.
func without(value any, keys []string) any {
	object, ok := value.(map[string]any)
	if !ok {
		return value
	}
	object = maps.Clone(object)
	if inner, found := object[keys[0]]; found && len(keys) > 1 {
		object[keys[0]] = without(inner, keys[1:])
	} else {
		delete(object, keys[0])
	}
	return object
}

// mapText returns a copy of value in which f has replaced each string.
func mapText(value any, f func(string) string) any {
	switch value := value.(type) {
	case string:
		return f(value)
	case map[string]any:
		mapped := make(map[string]any, len(value))
		for key, inner := range value {
			mapped[key] = mapText(inner, f)
		}
		return mapped
	case []any:
		mapped := make([]any, len(value))
		for i, inner := range value {
			mapped[i] = mapText(inner, f)
		}
		return mapped
	}
	return value
}
