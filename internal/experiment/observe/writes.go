package observe

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/target/world"
)

// newRequests returns the writes that a program has sent since the last poll. The
// first poll only notes where the list stands, so that setup is not counted.
func (f *feed) newRequests(scope world.Scope) (items []unstructured.Unstructured, err error) {
	writes, err := scope.Proxies.Writes(f.Writes)
	if f.lastPoll.ended.IsZero() {
		f.earlierWrites = len(writes)
	}
	for i := f.earlierWrites + len(f.lastPoll.items); i < len(writes); i++ {
		w := writes[i]
		items = append(items, unstructured.Unstructured{Object: map[string]any{
			"id": fmt.Sprintf("%07d", i-f.earlierWrites+1), "name": w.String(), // objects are ordered by id
			"verb": string(w.Verb), "group": w.Group, "resource": w.Resource, "subresource": w.Subresource, "namespace": w.Namespace, "objectName": w.Name,
			"status": int64(w.Status), "changed": w.Succeeded() && !w.Unchanged,
		}})
	}
	return items, err
}
