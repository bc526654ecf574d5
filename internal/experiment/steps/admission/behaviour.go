package admission

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/kube/taint"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// Behaviour is what a webhook does with a request. By default it allows the request.
type Behaviour struct {
	// Deny is CEL over `object` and `oldObject`, as the request has them. Where
	// it is true, the request is refused.
	Deny *observe.Filter `json:"deny,omitempty"`
	// Message is the reason given for a refusal.
	Message string `json:"message,omitempty"`
	// Merge is a JSON merge patch for the object.
	Merge map[string]any `json:"merge,omitempty"`
	// AddTaint, as key=value:Effect, is added to a Node that has no taint of that key.
	AddTaint string `json:"addTaint,omitempty"`
}

// Validate rejects settings that would be ignored, or would make every Node invalid.
func (b *Behaviour) Validate() error {
	if b.Message != "" && b.Deny == nil {
		return yamlfile.InField("message", errors.New(`a message is used only when a request is denied; add "deny"`))
	}
	if b.AddTaint == "" {
		return nil
	}
	if _, err := taint.Parse(strings.TrimSpace(b.AddTaint)); err != nil {
		return yamlfile.InField("addTaint", err)
	}
	return nil
}

func (b *Behaviour) kind() configurationKind {
	if b.Merge != nil || b.AddTaint != "" {
		return mutating
	}
	return validating
}

func (b *Behaviour) answer(ctx context.Context, request *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
	object, err := decode(request.Object.Raw)
	if err != nil {
		return nil, err
	}
	if b.Deny != nil {
		old, err := decode(request.OldObject.Raw)
		if err != nil {
			return nil, err
		}
		if denied, err := b.Deny.Matches(ctx, object, old); err != nil {
			return nil, fmt.Errorf("deny: %w", err)
		} else if denied {
			return &admissionv1.AdmissionResponse{UID: request.UID, Result: &metav1.Status{
				Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: cmp.Or(b.Message, "its deny expression is true"),
			}}, nil
		}
	}
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	if object == nil || b.kind() != mutating {
		return response, nil
	}
	mutated, err := b.mutate(request.Object.Raw)
	if err != nil {
		return nil, err
	}
	if operations := difference(object, mutated); len(operations) > 0 {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		response.Patch, err = json.Marshal(operations)
	}
	return response, err
}

func (b *Behaviour) mutate(raw []byte) (map[string]any, error) {
	if b.Merge != nil {
		patch, err := json.Marshal(b.Merge)
		if err != nil {
			return nil, err
		}
		if raw, err = jsonpatch.MergePatch(raw, patch); err != nil {
			return nil, fmt.Errorf("merge: %w", err)
		}
	}
	object, err := decode(raw)
	if err != nil || b.AddTaint == "" || object["kind"] != "Node" {
		return object, err
	}
	added, _ := taint.Parse(strings.TrimSpace(b.AddTaint))             // Validate has checked it
	taints, _, _ := unstructured.NestedSlice(object, "spec", "taints") // absent or null: none
	if slices.ContainsFunc(taints, func(t any) bool { had, _ := t.(map[string]any); return had["key"] == added.Key }) {
		return object, nil
	}
	taints = append(taints, map[string]any{"key": added.Key, "value": added.Value, "effect": string(added.Effect)})
	return object, unstructured.SetNestedSlice(object, taints, "spec", "taints")
}

// decode gives nil for the object that a CREATE or a DELETE lacks.
func decode(raw []byte) (object map[string]any, err error) {
	if len(raw) > 0 {
		err = utiljson.Unmarshal(raw, &object)
	}
	return object, err
}

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// difference returns a JSON patch that replaces whole top-level fields, so no path in
// it can point into a missing list or map.
func difference(from, to map[string]any) (operations []operation) {
	pointer := strings.NewReplacer("~", "~0", "/", "~1")
	for _, key := range slices.Sorted(maps.Keys(from)) {
		if _, kept := to[key]; !kept {
			operations = append(operations, operation{Op: "remove", Path: "/" + pointer.Replace(key)})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(to)) {
		if !reflect.DeepEqual(from[key], to[key]) {
			operations = append(operations, operation{"add", "/" + pointer.Replace(key), to[key]})
		}
	}
	return operations
}
