// Package cascade works out what else Kubernetes deletes when an object is
// deleted or changed, and whether all of it could be made again. It only reads.
package cascade

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/text/nested"
)

// Finder answers from one listing of the cluster, so make a new one for each
// change. It is not safe for concurrent use.
type Finder struct {
	Kube *kube.Client
	// Ours, if set, names by API path the objects that may be lost for good.
	Ours func(path string) bool

	// listed holds the objects of each namespace, and under "" those of the whole cluster.
	listed map[string][]Object
	client metadata.Interface
}

// Object is one that a change may delete, or leave without one of its owners.
type Object struct {
	metav1.ObjectMeta
	Kind schema.GroupKind
	// Path is where the API serves it.
	Path string

	// inertOwner marks a dependent of a kind that runs no pods, such as a ConfigMap.
	inertOwner bool
}

func (o Object) String() string {
	if o.Namespace == "" {
		return o.Kind.Kind + "/" + o.Name
	}
	return o.Kind.Kind + "/" + o.Name + " in " + o.Namespace
}

// Regenerated reports whether a controller makes the object again from its owner, so that it needs no undo.
func (o Object) Regenerated() bool {
	switch o.Kind.String() {
	case "Pod":
		return metav1.GetControllerOf(&o) != nil && !o.inertOwner
	case "EndpointSlice.discovery.k8s.io":
		return strings.HasSuffix(o.Labels["endpointslice.kubernetes.io/managed-by"], "controller.k8s.io")
	}
	return false
}

// Refusal is the error for a change that could not be undone.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Delete lists the object and all that goes with it. An object comes before those
// that it owns, and after those that a controller deletes without an owner reference.
func (f *Finder) Delete(ctx context.Context, object map[string]any) ([]Object, error) {
	root, err := f.identify(ctx, object)
	if err != nil {
		return nil, err
	}
	return f.collect(ctx, root)
}

func (f *Finder) collect(ctx context.Context, root Object) (all []Object, _ error) {
	if root.DeletionTimestamp != nil {
		return nil, nil
	}
	going, seen := map[types.UID]bool{root.UID: true}, map[types.UID]bool{root.UID: true}
	all = []Object{root}
	for queue := []Object{root}; len(queue) > 0; queue = queue[1:] {
		owner := queue[0]
		if owner.Regenerated() {
			continue // what it owns lives no longer than it does, as its emptyDir
		}
		implied, err := f.inspect(ctx, owner)
		if err != nil {
			if owner.UID != root.UID {
				err = fmt.Errorf("deleting %s would delete %s, and %w", root, owner, err)
			}
			return nil, err
		}
		all = append(implied, all...)
		neighbours, err := f.list(ctx, root.Namespace)
		if err != nil {
			return nil, fmt.Errorf("find what would go with %s: %w", root, err)
		}
		for _, o := range neighbours {
			if going[o.UID] || o.DeletionTimestamp != nil || !o.ownedBy(owner.UID) {
				continue
			}
			o.inertOwner = owner.Kind.Group == "" && owner.Kind.Kind != "ReplicationController" && owner.Kind.Kind != "Node"
			if !seen[o.UID] {
				seen[o.UID], all = true, append(all, o)
			}
			if !hasLivingOwner(o, neighbours, going) {
				going[o.UID], queue = true, append(queue, o)
			}
		}
	}
	return all, nil
}

func (o Object) ownedBy(uid types.UID) bool {
	return slices.ContainsFunc(o.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == uid })
}

// hasLivingOwner takes an owner that was not listed for dead, which errs on the safe side.
func hasLivingOwner(o Object, neighbours []Object, going map[types.UID]bool) bool {
	return len(o.OwnerReferences) > 1 && slices.ContainsFunc(neighbours, func(other Object) bool {
		return o.ownedBy(other.UID) && !going[other.UID] && other.DeletionTimestamp == nil
	})
}

func (f *Finder) ours(path string) bool { return f.Ours != nil && f.Ours(path) }

func (f *Finder) identify(ctx context.Context, object map[string]any) (Object, error) {
	u := unstructured.Unstructured{Object: object}
	o := Object{Kind: u.GroupVersionKind().GroupKind()}
	err := convert(nested.Get(object, "metadata"), &o.ObjectMeta)
	if err == nil {
		o.Path, err = Locate(ctx, f.Kube, u.GroupVersionKind(), o.Namespace, o.Name)
	}
	return o, err
}

// Locate returns the API path of an object. A cluster-scoped kind ignores the namespace.
func Locate(ctx context.Context, c *kube.Client, kind schema.GroupVersionKind, namespace, name string) (string, error) {
	resource, err := c.Find(ctx, kind)
	if !resource.Namespaced {
		namespace = ""
	}
	return pathOf(resource.GroupVersionResource, namespace, name), err
}

func pathOf(r schema.GroupVersionResource, namespace, name string) string {
	root := "/apis"
	if r.Group == "" {
		root = "/api"
	}
	if namespace != "" {
		namespace = "namespaces/" + namespace
	}
	return path.Join(root, r.Group, r.Version, namespace, r.Resource, name)
}

func byPath(a, b Object) int { return cmp.Compare(a.Path, b.Path) }
