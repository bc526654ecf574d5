package generic

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/experiment/manifest"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
)

// Patch changes each selected object. An ARM resource is read, merged and put back.
type Patch struct {
	// Of is what to change.
	Of observe.Selection `json:"of"`
	// Merge is a JSON merge patch: null removes a field, and a list replaces the list.
	Merge map[string]any `json:"merge"`
	// Subresource is status or scale, to patch that in place of the object.
	Subresource string `json:"subresource,omitempty"`
}

// Do names the objects in which a patched field has changed.
func (p *Patch) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	step.Secrets(arm).Object(map[string]any{"apiVersion": p.Of.APIVersion, "kind": p.Of.Kind, "data": p.Merge["data"], "stringData": p.Merge["stringData"]})
	return writeSelected(ctx, arm, p.Of, p)
}

// Plan tells objects in the arm's namespace from the rest.
func (p *Patch) Plan(ctx context.Context, arm *step.Arm) ([]step.Change, error) {
	if p.Subresource == "status" {
		return planSelected(ctx, arm, "patch", p.Of, nil)
	}
	return planSelected(ctx, arm, "patch", p.Of, afterMerge(p.Merge))
}

func (p *Patch) object(ctx context.Context, client dynamic.ResourceInterface, before *unstructured.Unstructured) (bool, error) {
	patch, err := json.Marshal(p.Merge)
	if err != nil {
		return false, err
	}
	name := before.GetName()
	var subresources []string
	if p.Subresource != "" {
		subresources = []string{p.Subresource}
		if before, err = client.Get(ctx, name, metav1.GetOptions{}, subresources...); err != nil {
			return false, fmt.Errorf("%s of %s: %w", p.Subresource, name, err)
		}
	}
	after, err := client.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: manifest.FieldManager}, subresources...)
	if apierrors.IsNotFound(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("%s: %w", manifest.Name(before), err)
	}
	_, secretText := p.Merge["stringData"] // it is stored under another name
	return differs(before.Object, after.Object, p.Merge) || secretText && !reflect.DeepEqual(before.Object["data"], after.Object["data"]), nil
}

func (p *Patch) resource(ctx context.Context, client *azure.Client, id string, before map[string]any) (bool, error) {
	merged, err := mergePatch(before, p.Merge)
	if err != nil {
		return false, err
	}
	if _, err := client.Do(ctx, http.MethodPut, id, json.RawMessage(merged), azure.IfMatch(azure.ETag(before))); err != nil {
		return false, err
	}
	var after map[string]any
	err = client.Read(ctx, id, &after)
	return err == nil && differs(before, after, p.Merge), err
}

// differs compares only the fields that a patch names, so that somebody else's
// write cannot pass for the patch's effect.
func differs(before, after, patch any) bool {
	fields, nested := patch.(map[string]any)
	if !nested {
		return !reflect.DeepEqual(before, after)
	}
	was, _ := before.(map[string]any)
	is, _ := after.(map[string]any)
	for key, value := range fields {
		if differs(was[key], is[key], value) {
			return true
		}
	}
	return (was == nil) != (is == nil)
}
