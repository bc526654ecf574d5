package cascade

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/pager"
)

// list returns the metadata of all that the garbage collector watches in a
// namespace, or in the whole cluster for "". Any kind can have any owner.
func (f *Finder) list(ctx context.Context, namespace string) ([]Object, error) {
	if objects, ok := f.listed[namespace]; ok {
		return objects, nil
	}
	groups, err := discovery.ToDiscoveryInterfaceWithContext(f.Kube.Typed.Discovery()).ServerPreferredResourcesWithContext(ctx)
	// The garbage collector cannot reach a group that is down either.
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	var kinds []kind
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "watch", "delete"}}, groups) {
		version, err := schema.ParseGroupVersion(group.GroupVersion)
		if err != nil {
			return nil, err
		}
		for _, r := range group.APIResources {
			isEvent := r.Name == "events" && (version.Group == "" || version.Group == "events.k8s.io")
			if !isEvent && (r.Namespaced || namespace == "") {
				kinds = append(kinds, kind{version.WithResource(r.Name), r.Kind})
			}
		}
	}
	if err := f.connect(); err != nil {
		return nil, err
	}
	found := make([][]Object, len(kinds))
	lists, ctx := errgroup.WithContext(ctx)
	lists.SetLimit(8)
	for i, k := range kinds {
		lists.Go(func() (err error) {
			found[i], err = f.listKind(ctx, k, namespace, "")
			return err
		})
	}
	if err := lists.Wait(); err != nil {
		return nil, err
	}
	if f.listed == nil {
		f.listed = map[string][]Object{}
	}
	f.listed[namespace] = slices.SortedFunc(slices.Values(slices.Concat(found...)), byPath)
	return f.listed[namespace], nil
}

func (f *Finder) connect() (err error) {
	if f.client == nil {
		f.client, err = metadata.NewForConfig(f.Kube.Config)
	}
	return err
}

type kind struct {
	resource schema.GroupVersionResource
	name     string
}

func coreKind(resource, name string) kind {
	return kind{schema.GroupVersionResource{Version: "v1", Resource: resource}, name}
}

func (f *Finder) listKind(ctx context.Context, k kind, namespace, fieldSelector string) (objects []Object, _ error) {
	if err := f.connect(); err != nil {
		return nil, err
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return f.client.Resource(k.resource).Namespace(namespace).List(ctx, options)
	})
	err := pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: fieldSelector}, func(item runtime.Object) error {
		meta := item.(*metav1.PartialObjectMetadata).ObjectMeta
		meta.ManagedFields = nil
		objects = append(objects, Object{ObjectMeta: meta, Kind: schema.GroupKind{Group: k.resource.Group, Kind: k.name}, Path: pathOf(k.resource, meta.Namespace, meta.Name)})
		return nil
	})
	switch {
	case apierrors.IsForbidden(err):
		return nil, refuse("that needs the right to list %s, which could depend on it", k.resource.GroupResource())
	case err != nil && !apierrors.IsNotFound(err): // a CRD may have gone since
		return nil, fmt.Errorf("list %s: %w", k.resource.GroupResource(), err)
	}
	return objects, nil
}

// convert fills a typed value from decoded JSON, however that holds its numbers.
func convert(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
