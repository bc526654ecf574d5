package pools

import (
	"context"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/types"

	"github.com/relapse/relapse/internal/experiment/step"
)

// UpgradePool has AKS replace every node of a pool: it adds surge nodes, and then
// drains and reimages the others. A drain that a PodDisruptionBudget keeps blocked
// fails the step with UpgradeFailed and PodDrainFailure.
type UpgradePool struct {
	// Name is the pool's name.
	Name Name `json:"name"`
	// KubernetesVersion is the version to move to. Without it, only the node
	// image is upgraded.
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	Waiting
}

// Plan implements step.Planner.
func (u *UpgradePool) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return plan("upgrade pool %s, which replaces its nodes", u.Name)
}

// Do upgrades the pool, and names the Nodes that are not what they were.
func (u *UpgradePool) Do(ctx context.Context, arm *step.Arm) (changed []string, err error) {
	pools, pool, err := open(ctx, arm, u.Name)
	if err != nil {
		return nil, err
	}
	before, err := pools.Nodes(ctx, pool)
	if err != nil {
		return nil, err
	}
	_, err = u.around(ctx, arm, pools, pool, func() error {
		if u.KubernetesVersion != "" {
			return pools.Set(ctx, pool.Name, map[string]any{"orchestratorVersion": u.KubernetesVersion})
		}
		return pools.Do(ctx, http.MethodPost, pools.Path(pool.Name)+"/upgradeNodeImageVersion", nil)
	})
	if err != nil {
		return nil, fmt.Errorf("upgrade pool %s: %w", u.Name, err)
	}
	after, err := pools.Nodes(ctx, pool)
	if err != nil {
		return nil, err
	}
	boots := map[types.UID]string{}
	for _, node := range after {
		boots[node.UID] = node.Status.NodeInfo.BootID
	}
	for _, node := range before {
		if boot, stays := boots[node.UID]; !stays || boot != node.Status.NodeInfo.BootID {
			changed = append(changed, "Node/"+node.Name)
		}
	}
	return changed, nil
}
