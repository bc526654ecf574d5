package capi

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/kube/poll"
	"github.com/relapse/relapse/internal/text/nested"
)

// providerLabel marks what Cluster API's own installer makes.
const providerLabel = "cluster.x-k8s.io/provider"

// endpoint is where the API server finds the controller's webhooks. The methods
// below do with it what kustomize and cert-manager do in a real installation.
type endpoint struct {
	url string
	ca  []byte
}

func (e endpoint) clientConfig(path string) map[string]any {
	return map[string]any{"url": e.url + path, "caBundle": base64.StdEncoding.EncodeToString(e.ca)}
}

func (e endpoint) crd(base *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	crd := labelled(base)
	if len(versionsOf(crd)) < 2 {
		return crd, nil
	}
	return crd, unstructured.SetNestedMap(crd.Object, map[string]any{
		"strategy": "Webhook",
		"webhook":  map[string]any{"conversionReviewVersions": []any{"v1"}, "clientConfig": e.clientConfig("/convert")},
	}, "spec", "conversion")
}

func (e endpoint) webhooks(base *unstructured.Unstructured) *unstructured.Unstructured {
	configuration := labelled(base)
	configuration.SetName("capi-" + base.GetName())
	for _, webhook := range nested.Objects(configuration.Object, "webhooks") {
		path, _, _ := unstructured.NestedString(webhook, "clientConfig", "service", "path")
		webhook["clientConfig"] = e.clientConfig(path)
	}
	return configuration
}

func labelled(base *unstructured.Unstructured) *unstructured.Unstructured {
	object := base.DeepCopy()
	_ = unstructured.SetNestedField(object.Object, Name, "metadata", "labels", providerLabel) // the API server reports odd metadata
	return object
}

func versionsOf(crd *unstructured.Unstructured) []map[string]any {
	return nested.Objects(crd.Object, "spec", "versions")
}

// stored returns the resource of a CRD at the version that needs no conversion.
func stored(crd *unstructured.Unstructured) schema.GroupVersionResource {
	plural, group, _ := strings.Cut(crd.GetName(), ".")
	resource := schema.GroupVersionResource{Group: group, Resource: plural}
	for _, version := range versionsOf(crd) {
		if version["storage"] == true {
			resource.Version, _ = version["name"].(string)
		}
	}
	return resource
}

// clientFor suits CRDs and webhook configurations, whose plurals are regular.
func clientFor(client *kube.Client, object *unstructured.Unstructured) dynamic.ResourceInterface {
	kind := object.GroupVersionKind()
	return client.Dynamic.Resource(kind.GroupVersion().WithResource(strings.ToLower(kind.Kind) + "s"))
}

func create(ctx context.Context, client *kube.Client, object *unstructured.Unstructured) error {
	if _, err := clientFor(client, object).Create(ctx, object, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("create %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return nil
}

// createCRDs returns once discovery lists every kind, which the controller
// needs as it starts.
func (r *Release) createCRDs(ctx context.Context, client *kube.Client, at endpoint) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, base := range r.crds {
		group.Go(func() error {
			crd, err := at.crd(base)
			if err != nil {
				return err
			}
			if err := create(ctx, client, crd); err != nil {
				return err
			}
			resource := stored(crd)
			return until(ctx, "serve "+crd.GetName(), func(ctx context.Context) error {
				var served metav1.APIResourceList
				err := client.Typed.Discovery().RESTClient().Get().AbsPath("/apis", resource.Group, resource.Version).Do(ctx).Into(&served)
				if err == nil && !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource }) {
					return errors.New("discovery does not list it")
				}
				return err
			})
		})
	}
	return group.Wait()
}

// until repeats try until it succeeds.
func until(ctx context.Context, what string, try func(context.Context) error) error {
	if err := poll.Until(ctx, 50*time.Millisecond, 5*time.Minute, try); err != nil {
		return fmt.Errorf("wait for the API server to %s: %w", what, err)
	}
	return nil
}
