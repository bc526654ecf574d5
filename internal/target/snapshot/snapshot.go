// Package snapshot returns a disposable cluster to an earlier state. It compares the
// cluster's objects with a snapshot, so it also finds those that a user's command or
// controller created without going through our clients.
package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"

	"github.com/relapse/relapse/internal/kube"
)

// Snapshot is what a cluster held at one time.
type Snapshot struct {
	client     *kube.Client
	objects    map[types.UID]entry
	namespaces map[string]bool
}

type entry struct {
	name   string
	digest [sha256.Size]byte
}

// object is a Kubernetes object and its API resource.
type object struct {
	*unstructured.Unstructured
	resource schema.GroupVersionResource
}

func (o object) String() string {
	return o.GetKind() + " " + strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/")
}

// Take records what a cluster holds.
func Take(ctx context.Context, client *kube.Client) (*Snapshot, error) {
	all, err := list(ctx, client)
	if err != nil {
		return nil, err
	}
	snap := &Snapshot{client: client, objects: map[types.UID]entry{}, namespaces: map[string]bool{}}
	for _, o := range all {
		if o.GetKind() == "Namespace" {
			snap.namespaces[o.GetName()] = true
		}
		if !o.managed() {
			snap.objects[o.GetUID()] = entry{o.String(), o.digest()}
		}
	}
	return snap, nil
}

// managed reports whether the cluster itself creates and deletes o.
func (o object) managed() bool {
	switch o.GetKind() {
	case "Lease", "Endpoints", "EndpointSlice", "IPAddress", "CertificateSigningRequest":
		return true
	case "ServiceAccount": // a controller's ServiceAccount is created on first use
		return o.GetNamespace() == metav1.NamespaceSystem || o.GetName() == "default"
	case "ConfigMap":
		if o.GetName() == "kube-root-ca.crt" {
			return true
		}
	case "APIService":
		return o.GetLabels()["kube-aggregator.kubernetes.io/automanaged"] != ""
	}
	return len(o.GetOwnerReferences()) > 0
}

// digest hashes o's desired state. It leaves out the status, and all metadata except
// the labels and the deletion timestamp.
func (o object) digest() [sha256.Size]byte {
	content := maps.Clone(o.Object)
	delete(content, "status")
	content["metadata"] = []any{o.GetLabels(), o.GetDeletionTimestamp()}
	text, _ := json.Marshal(content) // it came from JSON
	return sha256.Sum256(text)
}

func list(ctx context.Context, client *kube.Client) ([]object, error) {
	served, err := client.Typed.Discovery().ServerPreferredResources()
	// Ignore an API group that is down: its APIService object is still listed.
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("list the cluster's kinds: %w", err)
	}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, served))
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(resources, func(r schema.GroupVersionResource, _ struct{}) bool { return r.Resource == "events" })
	return listAll(ctx, client, slices.Collect(maps.Keys(resources)))
}

func listAll(ctx context.Context, client *kube.Client, resources []schema.GroupVersionResource) (all []object, err error) {
	var mu sync.Mutex
	var listing errgroup.Group
	listing.SetLimit(8)
	for _, resource := range resources {
		listing.Go(func() error {
			found, err := client.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{})
			if apierrors.IsNotFound(err) {
				return nil
			} else if err != nil {
				return fmt.Errorf("list %s: %w", resource.Resource, err)
			}
			mu.Lock()
			defer mu.Unlock()
			for i := range found.Items {
				all = append(all, object{&found.Items[i], resource})
			}
			return nil
		})
	}
	err = listing.Wait()
	return all, err
}
