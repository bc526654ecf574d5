package engine

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
)

// saveEvidence cannot change a verdict: the world may be past reading.
func (a *arm) saveEvidence(ctx context.Context) {
	if a.engine.KeepFailed {
		if err := a.pauseRunaway(ctx); err != nil {
			a.handle.Logf("the runaway goes on in the kept world: %v", err)
		}
	}
	create := func(name string) (io.WriteCloser, error) { return a.files.open("dump/" + name) }
	err := a.dumpObjects(ctx, create)
	if a.engine.Dump != nil {
		err = errors.Join(err, a.engine.Dump(ctx, a.world, create))
	}
	if err != nil {
		a.handle.Logf("the dump is incomplete: %v", err)
	}
}

// dumpObjects saves what the checks select, and the Events and custom resources
// of the arm's namespace, in a file for each kind.
func (a *arm) dumpObjects(ctx context.Context, create func(name string) (io.WriteCloser, error)) error {
	selections, err := a.worthDumping(ctx)
	byFile, seen := map[string][]map[string]any{}, map[string]bool{}
	for _, s := range selections {
		items, listErr := s.List(ctx, step.Scope(a.handle))
		if !meta.IsNoMatchError(listErr) {
			err = errors.Join(err, listErr)
		}
		file := "arm-" + strings.ToLower(s.Plural()) + ".json"
		for _, item := range items {
			if key := file + string(item.GetUID()); item.GetUID() == "" || !seen[key] {
				seen[key], byFile[file] = true, append(byFile[file], observe.Presentable(item.Object))
			}
		}
	}
	for name, items := range byFile {
		file, createErr := create(name)
		if createErr != nil {
			return errors.Join(err, createErr)
		}
		encoder := json.NewEncoder(file)
		encoder.SetIndent("", " ")
		encoder.SetEscapeHTML(false)
		err = errors.Join(err, encoder.Encode(map[string]any{"apiVersion": "v1", "kind": "List", "items": items}), file.Close())
	}
	return err
}

func (a *arm) worthDumping(ctx context.Context) ([]observe.Selection, error) {
	selections := []observe.Selection{{APIVersion: "v1", Kind: "Event"}}
	for _, check := range slices.Concat(a.script.Expect, a.script.Keep) {
		for _, s := range check.Selections() {
			if s.Kind == "" {
				continue // ARM's resources are in the dump of the whole world
			}
			// Beside what was selected, its neighbours often show why: a misspelt name, a lost label.
			selections = append(selections, s)
			if resource, err := s.Resource(ctx, step.Scope(a.handle)); err == nil && resource.Namespaced {
				selections = append(selections, observe.Selection{APIVersion: s.APIVersion, Kind: s.Kind})
			}
		}
	}
	definitions, err := observe.Selection{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}.List(ctx, step.Scope(a.handle))
	for _, crd := range definitions {
		group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
		scope, _, _ := unstructured.NestedString(crd.Object, "spec", "scope")
		stored, _, _ := unstructured.NestedStringSlice(crd.Object, "status", "storedVersions")
		// On a user's cluster, objects outside the arm's namespace are not the arm's.
		if len(stored) > 0 && (scope == "Namespaced" || !a.engine.Target.Traits().UserOwned) {
			selections = append(selections, observe.Selection{APIVersion: group + "/" + stored[len(stored)-1], Kind: kind})
		}
	}
	return selections, err
}
