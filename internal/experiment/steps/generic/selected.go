package generic

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/experiment/manifest"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/nested"
)

// writer changes one selected thing, and says whether a read shows the change.
type writer interface {
	object(ctx context.Context, client dynamic.ResourceInterface, object *unstructured.Unstructured) (bool, error)
	resource(ctx context.Context, client *azure.Client, id string, resource map[string]any) (bool, error)
}

func writeSelected(ctx context.Context, arm *step.Arm, of observe.Selection, w writer) ([]string, error) {
	items, err := of.List(ctx, step.Scope(arm))
	if err != nil {
		return nil, err
	}
	if len(items) == 0 {
		arm.SelectedNothing(of.String())
	}
	return step.Each(items, func(item unstructured.Unstructured) ([]string, error) {
		var changed bool
		var err error
		if of.Azure != "" {
			az, _ := step.AzureClient(arm) // the item was read through it
			changed, err = w.resource(ctx, az, nested.Text(item.Object, "id"), item.Object)
		} else if client, findErr := manifest.Client(ctx, step.Scope(arm), &item); findErr != nil {
			err = findErr
		} else {
			changed, err = w.object(ctx, client, &item)
		}
		if !changed {
			return nil, err
		}
		return []string{nameIn(of, &item)}, err
	})
}

func nameIn(of observe.Selection, item *unstructured.Unstructured) string {
	if of.Azure != "" {
		return of.Azure + " " + nested.Text(item.Object, "name")
	}
	return manifest.Name(item)
}

// planSelected names the very objects where they lie outside the arm's
// namespace, since those are somebody's own.
func planSelected(ctx context.Context, arm *step.Arm, verb string, of observe.Selection, foresee foresight) ([]step.Change, error) {
	change := step.Change{Text: verb + " " + of.String(), ClusterWide: true}
	if of.Azure == "" {
		resource, err := of.Resource(ctx, step.Scope(arm))
		if meta.IsNoMatchError(err) {
			return []step.Change{change}, nil
		} else if err != nil {
			return nil, err
		}
		change.ClusterWide = !resource.Namespaced || of.Namespace != "" && of.Namespace != arm.NamespaceName()
	}
	if of.Azure != "" {
		foresee = nil
	}
	if !change.ClusterWide || of.Name != "" && (foresee == nil || step.Cascade(arm) == nil) {
		return []step.Change{change}, nil
	}
	items, err := of.List(ctx, step.Scope(arm))
	if err != nil || len(items) == 0 {
		return []step.Change{change}, err
	}
	var changes []step.Change
	for i := range items {
		if of.Name == "" {
			change.Text = verb + " " + nameIn(of, &items[i])
			if namespace := items[i].GetNamespace(); namespace != "" {
				change.Text += " in " + namespace
			}
		}
		changes = append(changes, withDependents(ctx, arm, change, &items[i], foresee)...)
	}
	return changes, nil
}
