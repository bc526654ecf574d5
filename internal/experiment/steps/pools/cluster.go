package pools

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/nested"
)

// StopCluster stops the managed cluster, as `az aks stop` does. Every machine goes
// with its Node and its pods, whatever PodDisruptionBudgets say. The emulated API
// server keeps answering. It needs azure-emulator.
type StopCluster struct {
	// Within is how long the Nodes may take to go. The default is cloud-operation.
	Within world.Duration `json:"within,omitempty"`
}

// Plan implements step.Planner.
func (s *StopCluster) Plan(_ context.Context, arm *step.Arm) ([]step.Change, error) {
	if !ownsMachines(arm) {
		return nil, errors.New("stopping this cluster would delete every pod that has no controller, and take its API server from the checks; " +
			"list azure-emulator under needs, and use --target local or kind")
	}
	return plan("stop the cluster, which deletes every node")
}

// Do names the Nodes that have gone.
func (s *StopCluster) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	if _, err := s.Plan(ctx, arm); err != nil {
		return nil, err
	}
	pools, isStopped, err := openCluster(ctx, arm)
	if err != nil || isStopped {
		return nil, err
	}
	before, err := nodesOfPools(ctx, pools)
	if err != nil {
		return nil, err
	}
	if err := pools.Do(ctx, http.MethodPost, pools.Azure.ClusterID()+"/stop", nil); err != nil {
		return nil, fmt.Errorf("stop cluster %s: %w", pools.Azure.Cluster, err)
	}
	return nodeNames(before), pools.Await(ctx, limit(arm, s.Within), func(ctx context.Context) error {
		left, err := nodesOfPools(ctx, pools)
		if len(left) > 0 {
			return fmt.Errorf("node %s is still registered", left[0].Name)
		}
		return err
	})
}

// StartCluster starts a stopped cluster, as `az aks start` does. Every pool gets
// its count of new machines, with new names.
type StartCluster struct{ Waiting }

// Plan implements step.Planner.
func (s *StartCluster) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return plan("start the cluster")
}

// Do names the cluster, and the Nodes that it has waited for.
func (s *StartCluster) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	pools, isStopped, err := openCluster(ctx, arm)
	if err != nil || !isStopped {
		return nil, err
	}
	if err := pools.Do(ctx, http.MethodPost, pools.Azure.ClusterID()+"/start", nil); err != nil {
		return nil, fmt.Errorf("start cluster %s: %w", pools.Azure.Cluster, err)
	}
	changed := []string{"cluster " + pools.Azure.Cluster}
	if s.NoWait {
		return changed, nil
	}
	all, err := pools.List(ctx)
	for _, pool := range all {
		fresh, err := pools.AwaitNodes(ctx, pool, nil, limit(arm, s.Within))
		if err != nil {
			return changed, err
		}
		changed = append(changed, nodeNames(fresh)...)
	}
	return changed, err
}

// ownsMachines is true on the targets that make a cluster's machines for the arm alone.
func ownsMachines(arm *step.Arm) bool {
	_, err := arm.Kubelets()
	return err == nil
}

func openCluster(ctx context.Context, arm *step.Arm) (pools agentpool.Client, isStopped bool, err error) {
	if pools, err = clientOf(arm); err != nil {
		return pools, false, err
	}
	cluster, err := pools.Azure.Do(ctx, http.MethodGet, pools.Azure.ClusterID(), nil)
	return pools, nested.Text(cluster, "properties", "powerState", "code") == "Stopped", err
}

func nodesOfPools(ctx context.Context, pools agentpool.Client) (nodes []corev1.Node, err error) {
	all, err := pools.List(ctx)
	for _, pool := range all {
		own, err := pools.Nodes(ctx, pool)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, own...)
	}
	return nodes, err
}

func nodeNames(nodes []corev1.Node) (names []string) {
	for _, node := range nodes {
		names = append(names, "Node/"+node.Name)
	}
	return names
}
