package azure

import "cmp"

// Field returns what lies under keys in a resource, or nil.
func Field(resource map[string]any, keys ...string) any {
	var value any = resource
	for _, key := range keys {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

// Text returns the string under keys, or "".
func Text(resource map[string]any, keys ...string) string {
	text, _ := Field(resource, keys...).(string)
	return text
}

// Items returns the objects in the list under keys.
func Items(resource map[string]any, keys ...string) []map[string]any {
	list, _ := Field(resource, keys...).([]any)
	var items []map[string]any
	for _, item := range list {
		if object, ok := item.(map[string]any); ok {
			items = append(items, object)
		}
	}
	return items
}

// ETag returns a resource's ETag, which AKS spells in its own way.
func ETag(resource map[string]any) string {
	return cmp.Or(Text(resource, "etag"), Text(resource, "eTag"), Text(resource, "properties", "eTag"))
}

// PoolOf returns the agent pool that a scale set belongs to, or "".
func PoolOf(scaleSet map[string]any) string { return Text(scaleSet, "tags", "aks-managed-poolName") }
