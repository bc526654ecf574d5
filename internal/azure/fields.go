package azure

import (
	"cmp"

	"github.com/relapse/relapse/internal/text/nested"
)

// ETag returns a resource's ETag, which AKS spells in its own way.
func ETag(resource map[string]any) string {
	return cmp.Or(nested.Text(resource, "etag"), nested.Text(resource, "eTag"), nested.Text(resource, "properties", "eTag"))
}

// PoolOf returns the agent pool that a scale set belongs to, or "".
func PoolOf(scaleSet map[string]any) string {
	return nested.Text(scaleSet, "tags", "aks-managed-poolName")
}
