package pools

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/relapse/relapse/internal/diagnose/remedy"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
)

// DrainNodes cordons Nodes and evicts their pods, one Node after another, as
// `kubectl drain` does. It fails if a PodDisruptionBudget will not allow it,
// with the code EvictionRefused.
type DrainNodes struct {
	Which
	// Force evicts even pods that no controller will make again.
	Force bool `json:"force,omitempty"`
	// Uncordon opens each Node again once it is empty.
	Uncordon bool `json:"uncordon,omitempty"`
	// Within is how long each Node may take. The default is cloud-operation.
	Within world.Duration `json:"within,omitempty"`
}

// Plan implements step.Planner.
func (d *DrainNodes) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return plan("cordon and drain %s", d.Which)
}

// Do names the Nodes that it closed and the pods that have gone.
func (d *DrainNodes) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	nodes, err := d.nodes(ctx, arm)
	if err != nil {
		return nil, err
	}
	drainer := remedy.Drainer{Kube: step.Kube(arm), Force: d.Force, Timeout: limit(arm, d.Within)}
	return step.Each(nodes, func(node *corev1.Node) (changed []string, err error) {
		evicted, err := drainer.Drain(ctx, node)
		if err != nil {
			return changed, fmt.Errorf("node %s: %w", node.Name, err)
		}
		for _, pod := range evicted {
			changed = append(changed, "Pod/"+pod.Name)
		}
		if d.Uncordon {
			node.Spec.Unschedulable = true // as Drain has left it
			if err := drainer.Cordon(ctx, node, false); err != nil {
				return changed, fmt.Errorf("node %s: %w", node.Name, err)
			}
		} else if !node.Spec.Unschedulable {
			changed = append(changed, "Node/"+node.Name)
		}
		return changed, nil
	})
}
