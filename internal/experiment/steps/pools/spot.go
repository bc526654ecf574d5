package pools

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/cleanup/journal"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/nested"
)

// EvictSpot has Azure take back one spot machine: of the Nodes picked, the one
// with the most pods of the arm's namespace. There is no drain, and no
// PodDisruptionBudget can stop it. On aks and existing, the pool must be one that
// relapse has created.
type EvictSpot struct {
	Which
	// Within is how long the Node may take to go. The default is cloud-operation.
	Within world.Duration `json:"within,omitempty"`
}

// Plan implements step.Planner.
func (e *EvictSpot) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return plan("evict one spot machine from among %s", e.Which)
}

// Do names the Node once it has gone, or is no longer Ready.
func (e *EvictSpot) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	nodes, err := e.nodes(ctx, arm)
	if err != nil || len(nodes) == 0 {
		return nil, err
	}
	victim, err := busiest(ctx, arm, nodes)
	if err != nil {
		return nil, err
	}
	seen := hazards.FromNode(victim)
	pools, pool, err := open(ctx, arm, Name(seen.PoolName()))
	if err != nil {
		return nil, err
	}
	if err := mayEvict(ctx, arm, pools, pool); err != nil {
		return nil, fmt.Errorf("node %s: %w", victim.Name, err)
	}
	if err := pools.Evict(ctx, seen); err != nil {
		return nil, err
	}
	err = pools.Await(ctx, limit(arm, e.Within), func(ctx context.Context) error {
		node, err := arm.Kubernetes().CoreV1().Nodes().Get(ctx, victim.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return nil
		case err == nil && agentpool.Ready(node):
			return fmt.Errorf("node %s is still Ready", victim.Name)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return []string{"Node/" + victim.Name}, nil
}

// busiest prefers the first by name among equals.
func busiest(ctx context.Context, arm *step.Arm, nodes []*corev1.Node) (*corev1.Node, error) {
	pods, err := arm.Kubernetes().CoreV1().Pods(arm.NamespaceName()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	count := map[string]int{}
	for _, pod := range pods.Items {
		count[pod.Spec.NodeName]++
	}
	return slices.MinFunc(nodes, func(a, b *corev1.Node) int {
		return cmp.Or(cmp.Compare(count[b.Name], count[a.Name]), cmp.Compare(a.Name, b.Name))
	}), nil
}

// mayEvict refuses a pool of the user's, since nothing could bring its machine back.
func mayEvict(ctx context.Context, arm *step.Arm, pools agentpool.Client, pool agentpool.Pool) error {
	if !pool.Spot {
		return fmt.Errorf("pool %s is not a spot pool; create it with spot: true", pool.Name)
	}
	if ownsMachines(arm) {
		return nil
	}
	body, err := pools.Azure.Do(ctx, http.MethodGet, pools.Path(pool.Name), nil)
	if err == nil && nested.Text(body, "properties", "tags", journal.RunTag) == "" {
		return fmt.Errorf("relapse did not create pool %s, and an eviction cannot be undone; evict from a pool that createPool has made", pool.Name)
	}
	return err
}
