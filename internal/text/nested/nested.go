// Package nested reads fields of decoded JSON. What is absent, or of another
// type, gives the zero value. Nothing is copied.
package nested

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Get returns what lies under keys.
func Get(object map[string]any, keys ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, keys...)
	return value
}

// Text returns the string under keys.
func Text(object map[string]any, keys ...string) string {
	text, _ := Get(object, keys...).(string)
	return text
}

// Objects returns the objects in the list under keys.
func Objects(object map[string]any, keys ...string) []map[string]any {
	list, _ := Get(object, keys...).([]any)
	var objects []map[string]any
	for _, item := range list {
		if object, ok := item.(map[string]any); ok {
			objects = append(objects, object)
		}
	}
	return objects
}
