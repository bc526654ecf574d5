package pools

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
)

// KillNode stops kubelets, as a power cut would, and waits for the real node
// controller to notice. The scenario needs disposable-nodes.
type KillNode struct {
	Which
	// Within is how long the controller may take. The default is cloud-operation.
	Within world.Duration `json:"within,omitempty"`
}

// Do names the Nodes that were Ready and no longer are.
func (k *KillNode) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	nodes, err := k.nodes(ctx, arm)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, node := range nodes {
		if agentpool.Ready(node) {
			names = append(names, node.Name)
		}
	}
	return switchPower(ctx, arm, names, false, k.Within)
}

// ReviveNode starts kubelets again and waits until their Nodes are Ready. One
// whose Node was deleted registers anew; pick it by name. The scenario needs
// disposable-nodes.
type ReviveNode struct {
	Which
	// Within is how long the Nodes may take. The default is cloud-operation.
	Within world.Duration `json:"within,omitempty"`
}

// Do names the Nodes that were not Ready and now are.
func (r *ReviveNode) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	nodes, err := r.nodes(ctx, arm)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, node := range nodes {
		if !agentpool.Ready(node) {
			names = append(names, node.Name)
		}
	}
	if name := r.selection().Name; name != "" && len(nodes) == 0 {
		if _, err := arm.Kubernetes().CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			names = append(names, name)
		}
	}
	return switchPower(ctx, arm, names, true, r.Within)
}

func switchPower(ctx context.Context, arm *step.Arm, names []string, on bool, within world.Duration) (changed []string, err error) {
	kubelets, err := arm.Kubelets()
	if err != nil {
		return nil, err
	}
	flip, stuck := kubelets.Stop, "node %s is still Ready; does the scenario list disposable-nodes under needs?"
	if on {
		flip, stuck = kubelets.Start, "node %s is not Ready"
	}
	for _, name := range names {
		if err := flip(ctx, name); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		err := agentpool.Client{Kube: step.Kube(arm)}.Await(ctx, limit(arm, within), func(ctx context.Context) error {
			node, err := arm.Kubernetes().CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
			if err == nil && agentpool.Ready(node) != on {
				return fmt.Errorf(stuck, name)
			}
			return err
		})
		if err != nil {
			return changed, err
		}
		changed = append(changed, "Node/"+name)
	}
	return changed, nil
}
