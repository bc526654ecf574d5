package pools

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/experiment/step"
)

// Reimage boots the instances behind some Nodes from a fresh image, one after
// another and with no drain.
type Reimage struct {
	Which
	Waiting
}

// Plan implements step.Planner.
func (r *Reimage) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return plan("reimage %s", r.Which)
}

// Do reimages each instance, and waits for its Node to come back.
func (r *Reimage) Do(ctx context.Context, arm *step.Arm) (changed []string, err error) {
	pools, err := clientOf(arm)
	if err != nil {
		return nil, err
	}
	nodes, err := r.nodes(ctx, arm)
	if err != nil {
		return nil, err
	}
	for _, old := range nodes {
		if err := pools.Reimage(ctx, hazards.FromNode(old)); err != nil {
			return changed, err
		}
		changed = append(changed, "Node/"+old.Name)
		if r.NoWait {
			continue
		}
		err := pools.Await(ctx, limit(arm, r.Within), func(ctx context.Context) error {
			node, err := arm.Kubernetes().CoreV1().Nodes().Get(ctx, old.Name, metav1.GetOptions{})
			if err == nil && (!agentpool.Ready(node) || node.UID == old.UID && node.Status.NodeInfo.BootID == old.Status.NodeInfo.BootID) {
				return fmt.Errorf("node %s has not come back Ready", old.Name)
			}
			return err
		})
		if err != nil {
			return changed, err
		}
	}
	return changed, nil
}
