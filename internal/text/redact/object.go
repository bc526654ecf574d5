package redact

import (
	"encoding/base64"
	"maps"
)

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// Object returns a Kubernetes object that is fit to show. Of a Secret that is
// a copy with its values masked, which the set then knows wherever else they
// turn up. Any other object is returned as it is.
func (s *Set) Object(object map[string]any) map[string]any {
	if object["kind"] != "Secret" || object["apiVersion"] != "v1" {
		return object
	}
	object = maps.Clone(object)
	for _, field := range []string{"data", "stringData"} {
		values, ok := object[field].(map[string]any)
		if !ok {
			continue
		}
		masked := make(map[string]any, len(values))
		for key, value := range values {
			masked[key] = Mask
			text, _ := value.(string)
			if plain, err := base64.StdEncoding.DecodeString(text); err == nil && field == "data" {
				text = string(plain)
			}
			// A service account's token comes with the name of its namespace.
			if key != "namespace" {
				s.Add(text)
			}
		}
		object[field] = masked
	}
	metadata, _ := object["metadata"].(map[string]any)
	if annotations, _ := metadata["annotations"].(map[string]any); annotations[lastApplied] != nil {
		metadata, annotations = maps.Clone(metadata), maps.Clone(annotations)
		annotations[lastApplied] = Mask
		metadata["annotations"] = annotations
		object["metadata"] = metadata
	}
	return object
}
