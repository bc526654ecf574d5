package cascade

import (
	"context"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/relapse/relapse/internal/text/nested"
)

var (
	pods        = corev1.SchemeGroupVersion.WithResource("pods")
	replicaSets = appsv1.SchemeGroupVersion.WithResource("replicasets")
	// adopts gives the resource whose orphans each controller adopts by its selector.
	// It may then delete them as surplus, and takes them along when it is deleted.
	adopts = map[schema.GroupVersionResource]schema.GroupVersionResource{
		replicaSets: pods,
		appsv1.SchemeGroupVersion.WithResource("daemonsets"):             pods,
		appsv1.SchemeGroupVersion.WithResource("statefulsets"):           pods,
		batchv1.SchemeGroupVersion.WithResource("jobs"):                  pods,
		corev1.SchemeGroupVersion.WithResource("replicationcontrollers"): pods,
		appsv1.SchemeGroupVersion.WithResource("deployments"):            replicaSets,
	}
)

// selectorOf returns nil for a controller that has no selector yet.
func selectorOf(controller map[string]any, resource string) labels.Selector {
	var spec metav1.LabelSelector
	into := any(&spec)
	if resource == "replicationcontrollers" {
		into = &spec.MatchLabels
	}
	if convert(nested.Get(controller, "spec", "selector"), into) != nil {
		return nil
	}
	if selector, err := metav1.LabelSelectorAsSelector(&spec); err == nil && !selector.Empty() {
		return selector
	}
	return nil
}

// Create refuses a new controller that would adopt an object from before the arm.
func (f *Finder) Create(ctx context.Context, resource schema.GroupResource, namespace string, object map[string]any) error {
	adopted, isController := adopts[resource.WithVersion("v1")]
	selector := selectorOf(object, resource.Resource)
	if !isController || selector == nil {
		return nil
	}
	matching, err := f.Kube.Dynamic.Resource(adopted).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return err
	}
	for _, o := range matching.Items {
		if metav1.GetControllerOf(&o) == nil && !f.ours(pathOf(adopted, namespace, o.GetName())) {
			return refuse("its selector would adopt %s/%s in %s, which was there before this arm and would be deleted with it", o.GetKind(), o.GetName(), namespace)
		}
	}
	return nil
}

// checkLabels refuses labels for which a controller would adopt an orphan.
func (f *Finder) checkLabels(ctx context.Context, o Object, now map[string]string) error {
	orphans, adoptable := map[string]schema.GroupVersionResource{"Pod": pods, "ReplicaSet.apps": replicaSets}[o.Kind.String()]
	if !adoptable || metav1.GetControllerOf(&o) != nil || maps.Equal(o.Labels, now) {
		return nil
	}
	for resource, adopted := range adopts {
		if adopted != orphans {
			continue
		}
		controllers, err := f.Kube.Dynamic.Resource(resource).Namespace(o.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, c := range controllers.Items {
			if selector := selectorOf(c.Object, resource.Resource); selector != nil && selector.Matches(labels.Set(now)) && !selector.Matches(labels.Set(o.Labels)) {
				return refuse("with these labels %s would be adopted by %s/%s, which may delete it", o, c.GetKind(), c.GetName())
			}
		}
	}
	return nil
}
