package generic

import (
	"context"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/experiment/manifest"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
)

// Delete deletes each selected object. It does not wait for finalizers: an
// object stuck in Terminating may be the very damage.
type Delete struct {
	// Of is what to delete.
	Of observe.Selection `json:"of"`
}

// Do names the objects that are gone or going.
func (d *Delete) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	return writeSelected(ctx, arm, d.Of, d)
}

// Plan tells objects in the arm's namespace from the rest.
func (d *Delete) Plan(ctx context.Context, arm *step.Arm) ([]step.Change, error) {
	return planSelected(ctx, arm, "delete", d.Of, afterDelete)
}

func (*Delete) object(ctx context.Context, client dynamic.ResourceInterface, before *unstructured.Unstructured) (bool, error) {
	err := client.Delete(ctx, before.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	if apierrors.IsNotFound(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("%s: %w", manifest.Name(before), err)
	}
	after, err := client.Get(ctx, before.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	return after.GetUID() != before.GetUID() || before.GetDeletionTimestamp() == nil && after.GetDeletionTimestamp() != nil, nil
}

func (*Delete) resource(ctx context.Context, client *azure.Client, id string, _ map[string]any) (bool, error) {
	if _, err := client.Do(ctx, http.MethodDelete, id, nil); err != nil {
		return false, err
	}
	var after map[string]any
	if err := client.Read(ctx, id, &after); !azure.IsNotFound(err) {
		return false, err
	}
	return true, nil
}
