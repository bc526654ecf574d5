package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/experiment/manifest"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/experiment/steps/generic"
	"github.com/relapse/relapse/internal/experiment/steps/helm"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/yamlfile"
	"github.com/relapse/relapse/reports"
)

// InstallWorkload installs manifests or a chart, and waits until each Deployment and
// StatefulSet has all its pods Ready. Those and their pods get the label relapse/workload,
// with the arm's namespace as its value. It takes over no object that exists.
type InstallWorkload struct {
	// Manifests is a file, a folder or a kustomization.
	Manifests string `json:"manifests,omitempty"`
	// Chart is as for helm. If it is not empty, manifests is not read.
	Chart string `json:"chart,omitempty"`
	// Values is as for helm.
	Values yamlfile.Node `json:"values,omitzero"`
	// Only is a glob over the names of the Deployments and StatefulSets to label and
	// wait for. The default is all.
	Only string `json:"only,omitempty"`
	// Pool is the node pool to run all its pods on, in place of any that they ask for.
	// They then tolerate the taint relapse/trial.
	Pool string `json:"pool,omitempty"`
	// Startup is how long their pods take to become Ready on simulated nodes.
	Startup world.Duration `json:"startup,omitempty"`
	// EvictAfter shortens how long their pods stay on a node that is not Ready, which
	// is five minutes by default. A toleration with no limit keeps none.
	EvictAfter world.Duration `json:"evictAfter,omitempty"`

	chart   *helm.Helm
	objects []*unstructured.Unstructured
}

// Tools implements step.ToolUser.
func (w *InstallWorkload) Tools() []step.Tool {
	if w.Chart == "" {
		return nil
	}
	return new(helm.Helm).Tools()
}

// ReadFiles implements step.FileReader.
func (w *InstallWorkload) ReadFiles(files step.Files) (err error) {
	switch {
	case w.Chart != "":
		w.chart = &helm.Helm{Chart: w.Chart, Values: w.Values}
		return w.chart.ReadFiles(files)
	case w.Manifests == "":
		return errors.New(`give "manifests" or "chart"`)
	case !w.Values.IsNull() && (w.Values.Value != "" || len(w.Values.Content) > 0):
		return yamlfile.InField("values", errors.New("values go with a chart, and none is given"))
	case files.OnDisk(w.Manifests+"/Chart.yaml") != "":
		return yamlfile.InField("manifests", fmt.Errorf("%s is a Helm chart; give it as chart", w.Manifests))
	}
	w.objects, err = files.Objects(w.Manifests)
	return yamlfile.InField("manifests", err)
}

// Plan is that of helm or of apply.
func (w *InstallWorkload) Plan(ctx context.Context, arm *step.Arm) ([]step.Change, error) {
	if w.chart != nil {
		return w.chart.Plan(ctx, arm)
	}
	return generic.PlanApply(ctx, arm, w.objects)
}

// Do names the Deployments and StatefulSets on trial.
func (w *InstallWorkload) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	simulated := slices.ContainsFunc(step.World(arm).Components, func(c reports.Component) bool { return c.Name == world.NodesPart && !c.Real })
	hooks := &webhooks{arm: arm}
	edit := func(ctx context.Context, object *unstructured.Unstructured) error {
		if simulated && step.World(arm).Listen != nil {
			if err := hooks.redirect(ctx, object); err != nil {
				return err
			}
		}
		if step.World(arm).UserOwned {
			confineWebhooks(object, arm.NamespaceName())
		}
		if err := w.prepare(arm, object); err != nil {
			return fmt.Errorf("%s: %w", manifest.Name(object), err)
		}
		return nil
	}
	var err error
	if w.chart != nil {
		_, err = w.chart.Install(ctx, arm, edit)
	} else {
		err = w.apply(ctx, arm, edit)
	}
	if err != nil {
		return nil, err
	}
	defer hooks.installed.Store(true)
	return w.awaitReady(ctx, arm, simulated)
}

func (w *InstallWorkload) apply(ctx context.Context, arm *step.Arm, edit helm.Edit) error {
	var objects []*unstructured.Unstructured
	for _, object := range withNamespaces(arm, w.objects) {
		switch taken, err := exists(ctx, arm, object); {
		case err != nil:
			return err
		case taken && object.GetKind() == "Namespace":
			continue
		case taken:
			return fmt.Errorf("%s is in the cluster already, and a trial must not take it over; give it another name or namespace", manifest.Name(object))
		}
		if err := edit(ctx, object); err != nil {
			return err
		}
		objects = append(objects, object)
	}
	_, err := generic.ApplyObjects(ctx, arm, objects)
	return err
}

// withNamespaces returns copies of the objects, after the namespaces that they name.
func withNamespaces(arm *step.Arm, objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	var namespaces, others []*unstructured.Unstructured
	known := map[string]bool{"": true, arm.NamespaceName(): true}
	for _, object := range objects {
		if object.GetKind() == "Namespace" {
			namespaces, known[object.GetName()] = append(namespaces, object.DeepCopy()), true
		} else {
			others = append(others, object.DeepCopy())
		}
	}
	for _, object := range others {
		if name := object.GetNamespace(); !known[name] {
			namespace := &unstructured.Unstructured{}
			namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
			namespace.SetName(name)
			namespaces, known[name] = append(namespaces, namespace), true
		}
	}
	return append(namespaces, others...)
}

// exists is false for whatever is in the arm's own namespace.
func exists(ctx context.Context, arm *step.Arm, object *unstructured.Unstructured) (bool, error) {
	resource, err := step.Kube(arm).Find(ctx, object.GroupVersionKind())
	switch namespace := object.GetNamespace(); {
	case meta.IsNoMatchError(err):
		return false, nil // its CRD may be among the manifests
	case err != nil:
		return false, err
	case object.GetName() == "" || resource.Namespaced && (namespace == "" || namespace == arm.NamespaceName()):
		return false, nil
	}
	_, err = step.Kube(arm).In(resource, object.GetNamespace()).Get(ctx, object.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}
