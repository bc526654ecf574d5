package redact

import "encoding/base64"

// Object learns the values of a Kubernetes Secret, which the set then knows
// wherever else they turn up. It passes over any other object.
func (s *Set) Object(object map[string]any) {
	if !IsSecret(object) {
		return
	}
	for _, field := range []string{"data", "stringData"} {
		values, _ := object[field].(map[string]any)
		for key, value := range values {
			text, _ := value.(string)
			if plain, err := base64.StdEncoding.DecodeString(text); err == nil && field == "data" {
				text = string(plain)
			}
			// A service account's token comes with the name of its namespace.
			if key != "namespace" {
				s.Add(text)
			}
		}
	}
}
