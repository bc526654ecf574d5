package generic

import (
	"context"
	"encoding/json"
	"errors"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/cleanup/cascade"
	"github.com/relapse/relapse/internal/experiment/step"
)

// foresight lists what may go when a step writes to an object.
type foresight func(context.Context, *cascade.Finder, *unstructured.Unstructured) ([]cascade.Object, error)

func afterDelete(ctx context.Context, finder *cascade.Finder, object *unstructured.Unstructured) ([]cascade.Object, error) {
	return finder.Delete(ctx, object.Object)
}

// afterMerge merges on this side, since a plan has only the right to read.
func afterMerge(merge map[string]any) foresight {
	return func(ctx context.Context, finder *cascade.Finder, object *unstructured.Unstructured) ([]cascade.Object, error) {
		merged, err := mergePatch(object.Object, merge)
		if err != nil {
			return nil, err
		}
		var after unstructured.Unstructured
		if err := after.UnmarshalJSON(merged); err != nil {
			return nil, err
		}
		effect, err := finder.Update(ctx, object.Object, after.Object)
		return effect.MayGo, err
	}
}

func mergePatch(document, merge map[string]any) ([]byte, error) {
	current, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	patch, err := json.Marshal(merge)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(current, patch)
}

// withDependents adds to a planned change a line for each object that may go with it, or for its refusal.
func withDependents(ctx context.Context, arm *step.Arm, change step.Change, object *unstructured.Unstructured, foresee foresight) []step.Change {
	changes := []step.Change{change}
	if step.Cascade(arm) == nil || foresee == nil {
		return changes
	}
	add := func(text string) {
		changes = append(changes, step.Change{Text: text, ClusterWide: true, Verbatim: change.Verbatim})
	}
	going, err := foresee(ctx, step.Cascade(arm), object)
	// Neither is an error yet: an earlier step may change the object first, and the journal looks again.
	if _, refused := errors.AsType[cascade.Refusal](err); refused {
		add("that would be refused: " + err.Error())
	} else if err != nil {
		add("what would go with that is unknown: " + err.Error())
	}
	for _, o := range going {
		switch {
		case o.UID == object.GetUID():
		case o.Regenerated():
			add("that may delete " + o.String() + ", which is left to its controller")
		default:
			add("that may delete " + o.String() + ", which the undo makes again")
		}
	}
	return changes
}
