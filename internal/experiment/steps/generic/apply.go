package generic

import (
	"context"
	"fmt"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/relapse/relapse/internal/experiment/manifest"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
)

// Apply creates objects, or updates them by server-side apply. It waits for a
// CustomResourceDefinition to be served, and for a ResourceQuota to be counted.
type Apply struct {
	manifest.Source
}

// Do names the objects that are new or differ from before.
func (a *Apply) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	return ApplyObjects(ctx, arm, a.Objects())
}

// ApplyObjects is Do, for a step that has objects of its own.
func ApplyObjects(ctx context.Context, arm *step.Arm, objects []*unstructured.Unstructured) ([]string, error) {
	return step.Each(objects, func(object *unstructured.Unstructured) ([]string, error) {
		client, err := manifest.Client(ctx, step.Scope(arm), object)
		if err != nil {
			return nil, err
		}
		var before *unstructured.Unstructured
		if object.GetName() != "" {
			if before, err = client.Get(ctx, object.GetName(), metav1.GetOptions{}); err != nil && !apierrors.IsNotFound(err) {
				return nil, err
			}
		}
		after, err := manifest.Write(ctx, step.Scope(arm), client, object, false)
		if err != nil {
			return nil, err
		}
		if err := awaitEffect(ctx, arm, after); err != nil {
			return nil, fmt.Errorf("%s: %w", manifest.Name(after), err)
		}
		if before != nil && reflect.DeepEqual(substance(before), substance(after)) {
			return nil, nil
		}
		return []string{manifest.Name(after)}, nil
	})
}

// substance is an object less what changes when nothing has.
func substance(object *unstructured.Unstructured) map[string]any {
	object = object.DeepCopy()
	object.SetManagedFields(nil)
	object.SetResourceVersion("")
	delete(object.Object, "status")
	return object.Object
}

func awaitEffect(ctx context.Context, arm *step.Arm, object *unstructured.Unstructured) error {
	var live observe.Condition
	live.Of = observe.Selection{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Name: object.GetName(), Namespace: object.GetNamespace()}
	switch object.GroupVersionKind().GroupKind().String() {
	case "ResourceQuota":
		live.Each = `object.?status.?hard.orValue({}) == object.?spec.?hard.orValue({})`
		_, err := live.Wait(ctx, step.Scope(arm))
		return err
	case "CustomResourceDefinition.apiextensions.k8s.io":
		live.Each = `object.status.conditions.exists(c, c.type == 'Established' && c.status == 'True')`
		if _, err := live.Wait(ctx, step.Scope(arm)); err != nil {
			return err
		}
		return awaitDiscovery(ctx, arm, object)
	}
	return nil
}

// awaitDiscovery covers the moment between a CRD being established and listed.
func awaitDiscovery(ctx context.Context, arm *step.Arm, crd *unstructured.Unstructured) error {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, entry := range versions {
		version, _ := entry.(map[string]any)
		if name, _ := version["name"].(string); version["served"] == true {
			err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, arm.Duration(world.Reconcile), true, func(ctx context.Context) (bool, error) {
				_, err := step.Kube(arm).Find(ctx, schema.GroupVersionKind{Group: group, Version: name, Kind: kind})
				return err == nil, nil
			})
			if err != nil {
				return fmt.Errorf("version %s is not served: %w", name, err)
			}
		}
	}
	return nil
}

// Plan tells objects in the arm's namespace from the rest.
func (a *Apply) Plan(ctx context.Context, arm *step.Arm) ([]step.Change, error) {
	return PlanApply(ctx, arm, a.Objects())
}

// PlanApply is the plan of ApplyObjects.
func PlanApply(ctx context.Context, arm *step.Arm, objects []*unstructured.Unstructured) ([]step.Change, error) {
	var changes []step.Change
	for _, object := range objects {
		resource, err := step.Kube(arm).Find(ctx, object.GroupVersionKind())
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, err
		}
		change := step.Change{Text: "apply " + manifest.Name(object) + object.GetGenerateName(), ClusterWide: !resource.Namespaced, Verbatim: true}
		if namespace := object.GetNamespace(); resource.Namespaced && namespace != "" && namespace != arm.NamespaceName() {
			change.Text, change.ClusterWide = change.Text+" in "+namespace, true
		}
		planned := []step.Change{change}
		if err == nil && change.ClusterWide && step.Cascade(arm) != nil && object.GetName() != "" {
			// What cannot be read now is checked by the journal, when it is applied.
			if live, err := step.Kube(arm).In(resource, object.GetNamespace()).Get(ctx, object.GetName(), metav1.GetOptions{}); err == nil {
				planned = withDependents(ctx, arm, change, live, afterMerge(object.Object))
			}
		}
		changes = append(changes, planned...)
	}
	return changes, nil
}
