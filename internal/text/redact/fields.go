package redact

import (
	"maps"
	"slices"
)

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// IsSecret says whether an object is a Kubernetes Secret.
func IsSecret(object map[string]any) bool {
	return object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

// Fields returns an object that is fit to save. It masks a Secret's values, the
// fields and variables whose names say that they hold a credential, and kubectl's
// copy of the whole manifest. The object itself stays as it is.
func Fields(object map[string]any) map[string]any {
	masked, _ := maskMap(object)
	if IsSecret(object) {
		masked = maps.Clone(masked)
		for _, field := range []string{"data", "stringData"} {
			if values, ok := masked[field].(map[string]any); ok {
				values = maps.Clone(values)
				for key := range values {
					values[key] = Mask
				}
				masked[field] = values
			}
		}
	}
	return masked
}

func maskMap(fields map[string]any) (masked map[string]any, changed bool) {
	masked = fields
	name, _ := fields["name"].(string)
	for key, value := range fields {
		_, isText := value.(string)
		var differs bool
		if isText && (key == lastApplied || FieldSaysSecret(key) || key == "value" && NameSaysSecret(name)) {
			value, differs = Mask, true
		} else {
			value, differs = mask(value)
		}
		if differs && !changed {
			masked, changed = maps.Clone(fields), true
		}
		if differs {
			masked[key] = value
		}
	}
	return masked, changed
}

func mask(value any) (masked any, changed bool) {
	switch v := value.(type) {
	case map[string]any:
		return maskMap(v)
	case []any:
		for i, item := range v {
			if item, differs := mask(item); differs {
				if !changed {
					v, changed = slices.Clone(v), true
				}
				v[i] = item
			}
		}
		return v, changed
	}
	return value, false
}
