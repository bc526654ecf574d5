package pools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// Which picks the Nodes that match every field given.
type Which struct {
	// Of is a selection of Nodes. It or pool is required.
	Of *observe.Selection `json:"of,omitempty"`
	// Pool picks the Nodes of a pool, whatever labels they have lost.
	Pool Name `json:"pool,omitempty"`
	// Instances picks by decimal instance id; a new pool counts from 0.
	Instances []IDs `json:"instances,omitempty"`
}

// Validate refuses to pick every Node by omission.
func (w *Which) Validate() error {
	if w.Of == nil && w.Pool == "" {
		return errors.New(`say which nodes, with "of" or "pool"`)
	}
	if w.Of != nil && (w.Of.APIVersion != "v1" || w.Of.Kind != "Node") {
		return yamlfile.InField("of", errors.New("this step acts on Nodes; write apiVersion: v1, kind: Node"))
	}
	return nil
}

func (w Which) selection() observe.Selection {
	if w.Of != nil {
		return *w.Of
	}
	return observe.Selection{APIVersion: "v1", Kind: "Node"}
}

func (w Which) String() string {
	text := "every " + w.selection().String()
	if w.Pool != "" {
		text += " of pool " + string(w.Pool)
	}
	if w.Instances != nil {
		text += fmt.Sprintf(" among instances %v", w.Instances)
	}
	return text
}

func (w Which) nodes(ctx context.Context, arm *step.Arm) ([]*corev1.Node, error) {
	ids, err := numbers(w.Instances...)
	if err != nil {
		return nil, err
	}
	objects, err := w.selection().List(ctx, step.Scope(arm))
	if err != nil {
		return nil, err
	}
	var nodes []*corev1.Node
	for _, object := range objects {
		node := &corev1.Node{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, node); err != nil {
			return nil, err
		}
		seen := hazards.FromNode(node)
		vm, _ := seen.VM()
		chosen := slices.ContainsFunc(ids, func(id int) bool { return strconv.Itoa(id) == vm.InstanceID })
		if (w.Pool == "" || seen.PoolName() == string(w.Pool)) && (w.Instances == nil || chosen) {
			nodes = append(nodes, node)
		}
	}
	if len(nodes) == 0 {
		arm.SelectedNothing(strings.TrimPrefix(w.String(), "every "))
	}
	return nodes, nil
}
