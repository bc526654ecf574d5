package remedy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/kube"
)

// Replacement is a way to make a node register afresh.
type Replacement string

const (
	// Reimage boots the same instance again, through the compute API.
	Reimage Replacement = "reimage"
	// Recreate deletes the machine and scales back, through the pool's own
	// API, which is the only way that AKS supports.
	Recreate Replacement = "recreate"
)

// UnmarshalText accepts the two replacements.
func (r *Replacement) UnmarshalText(text []byte) error {
	if *r = Replacement(text); *r != Reimage && *r != Recreate {
		return fmt.Errorf("%q is no way to replace a node; write %s or %s", text, Reimage, Recreate)
	}
	return nil
}

// Nodes gives nodes the labels and taints that their pools declare.
type Nodes struct {
	Kube  *kube.Client
	Azure *azure.Client
	// Pool narrows the repair to one pool.
	Pool string
	// InPlace tries to edit the Node before replacing it.
	InPlace bool
	// Replace is Reimage by default.
	Replace Replacement
	// MaxUnavailable is the most nodes of a pool that may be out of service, those
	// that are not Ready for other reasons included; 1 by default.
	MaxUnavailable int
	// Force evicts even pods that no controller will make again.
	Force bool
	// DrainTimeout and ReadyTimeout are 10 minutes by default.
	DrainTimeout, ReadyTimeout time.Duration
	// Journal, if set, records a pool's capacity before machines are deleted. An
	// interrupt then takes effect only once the pool has been scaled back.
	Journal func(agentpool.Capacity) (restored func(), err error)
	// Skip, if set, is told of a planned node that Apply leaves alone, and why. It
	// must be safe for concurrent use.
	Skip func(why string)
	// Logf, if set, is told of each change. It must be safe for concurrent use.
	Logf func(format string, args ...any)
}

const (
	nodeTimeout = 10 * time.Minute
	// BusyTimeout is how long a repair waits for another operation on a pool to end.
	BusyTimeout = 30 * time.Minute
)

// NodePlan is what Apply would do.
type NodePlan struct {
	Repairs []NodeRepair
	// Skipped says what is left alone, and why.
	Skipped []string
}

// NodeRepair is the cure of one node.
type NodeRepair struct {
	Node, Pool string
	// Lacks is what the node falls short of, and Action what is done about it.
	Lacks, Action string
	// spare, if not 0, is the most nodes that the pool can lose at once.
	spare int
}

func (r NodeRepair) String() string {
	return fmt.Sprintf("node %s of pool %s lacks %s: %s", r.Node, r.Pool, r.Lacks, r.Action)
}

// Plan compares ARM's pools with the Nodes, and changes nothing.
func (r Nodes) Plan(ctx context.Context) (NodePlan, error) {
	pools, err := r.pools().List(ctx)
	if err != nil {
		return NodePlan{}, err
	}
	if r.Pool != "" {
		pools = slices.DeleteFunc(pools, func(p agentpool.Pool) bool { return !strings.EqualFold(p.Name, r.Pool) })
		if len(pools) == 0 {
			return NodePlan{}, fmt.Errorf("cluster %s has no pool named %q", r.Azure.Cluster, r.Pool)
		}
	}
	list, err := r.Kube.Typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return NodePlan{}, fmt.Errorf("list nodes: %w", err)
	}

	var plan NodePlan
	for _, pool := range pools {
		if err := r.planPool(ctx, pool, list.Items, &plan); err != nil {
			return NodePlan{}, err
		}
	}
	return plan, nil
}

func (r Nodes) planPool(ctx context.Context, pool agentpool.Pool, nodes []corev1.Node, plan *NodePlan) error {
	skip := func(format string, args ...any) { plan.Skipped = append(plan.Skipped, fmt.Sprintf(format, args...)) }
	if err := repairable(pool); err != nil {
		skip("%v", err)
		return nil
	}
	if pool.Count > 0 && !slices.ContainsFunc(hazards.Each(nodes, hazards.FromNode), pool.Owns) {
		skip("pool %s has no Node in this cluster; is the context that of %s?", pool.Name, r.Azure.Cluster)
	}
	drifting := slices.DeleteFunc(slices.Clone(nodes), func(node corev1.Node) bool { return driftOf(pool, &node) == nil })
	if len(drifting) == 0 {
		return nil
	}
	machines, err := r.pools().Machines(ctx, pool.Name)
	if err != nil {
		return err
	}
	spare := 0
	if pool.System && r.Replace == Recreate {
		spare = max(pool.Count-1, 1)
	}
	// Nodes that are down go first: curing them makes room for the rest.
	var down, up []NodeRepair
	for _, node := range drifting {
		drift := driftOf(pool, &node)
		repair := NodeRepair{node.Name, pool.Name, drift.String(), r.action(pool, *drift), spare}
		switch {
		case !machines.Has(&node):
			skip("node %s is named or labelled as part of pool %s, but Azure does not list it among the pool's machines", node.Name, pool.Name)
		case !r.canReplace(pool) && !r.curesUndrained(*drift):
			skip("%s", autoscaled(repair))
		case agentpool.Ready(&node):
			up = append(up, repair)
		default:
			down = append(down, repair)
		}
	}
	plan.Repairs = slices.Concat(plan.Repairs, down, up)
	return nil
}

// driftOf returns nil for a node that matches the pool, or does not look like one of its own.
func driftOf(pool agentpool.Pool, node *corev1.Node) *hazards.Drift {
	if drifts := hazards.Drifts([]hazards.Pool{pool.Pool}, []hazards.Node{hazards.FromNode(node)}); len(drifts) > 0 {
		return &drifts[0]
	}
	return nil
}

// canReplace is false where nothing would bring a deleted machine back: AKS refuses a
// count for an autoscaled pool, and the autoscaler adds nodes only for pending pods.
func (r Nodes) canReplace(pool agentpool.Pool) bool { return r.Replace != Recreate || !pool.Autoscaled }

func autoscaled(repair NodeRepair) string {
	return fmt.Sprintf("node %s lacks %s, but pool %s is autoscaled, so a deleted machine might never be replaced; "+
		"turn its autoscaler off for the repair, or replace by %s", repair.Node, repair.Lacks, repair.Pool, Reimage)
}

// curesUndrained reports whether a drift may be cured in place with the pods still there. A
// NoExecute taint throws pods out with no regard for their budgets, so it goes on after a drain.
func (r Nodes) curesUndrained(drift hazards.Drift) bool {
	evicts := slices.ContainsFunc(drift.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute })
	return r.InPlace && !drift.Zoneless && !evicts
}

// repairable fails unless the pool is of a known kind and its last operation succeeded.
// Otherwise what ARM shows, its count included, is only what was asked for.
func repairable(pool agentpool.Pool) error {
	if pool.Unsupported != "" {
		return fmt.Errorf("pool %s is of a kind that repair does not change: %s", pool.Name, pool.Unsupported)
	}
	switch strings.ToLower(pool.ProvisioningState) {
	case "succeeded", "":
		return nil
	case "failed", "canceled":
		return fmt.Errorf("pool %s is %s; try again once an update of it has succeeded", pool.Name, pool.ProvisioningState)
	}
	return fmt.Errorf("pool %s is %s; try again when that has ended", pool.Name, pool.ProvisioningState)
}

func (r Nodes) action(pool agentpool.Pool, drift hazards.Drift) string {
	if !r.canReplace(pool) {
		return "restore that in place or, if refused, skip it, as the pool is autoscaled"
	}
	replace := "cordon, drain and " + string(cmp.Or(r.Replace, Reimage)) + " it"
	if r.InPlace && !drift.Zoneless {
		return "restore that in place or, if refused, " + replace
	}
	return replace
}

// Apply carries out a plan, and names the nodes that it has seen cured. A node
// that cannot be drained is put back and the rest go on. A replacement that
// fails or does not help ends the repair, since the next would fare no better.
func (r Nodes) Apply(ctx context.Context, plan NodePlan) (fixed []string, err error) {
	var errs []error
	for todo := plan.Repairs; len(todo) > 0; {
		size, room := 1, 0
		var cured []string
		var blocked error
		if room, err = r.room(ctx, todo[0].Pool); err == nil {
			for size < min(room, len(todo)) && todo[size].Pool == todo[0].Pool && size != todo[0].spare {
				size++
			}
			cured, blocked, err = r.repairBatch(ctx, todo[:size])
		}
		fixed, errs, todo = append(fixed, cured...), append(errs, blocked, err), todo[size:]
		if err != nil && len(todo) > 0 {
			errs = append(errs, fmt.Errorf("gave up with %d of %d nodes not tried, %s first", len(todo), len(plan.Repairs), todo[0].Node))
			break
		}
	}
	return fixed, errors.Join(errs...)
}

// room is how many more nodes of a pool may be taken out of service. Each node
// by which the Ready ones fall short of the count has used up a place.
func (r Nodes) room(ctx context.Context, name string) (int, error) {
	pool, err := r.pools().Get(ctx, name)
	if err != nil {
		return 0, err
	}
	nodes, _, err := r.members(ctx, name)
	ready := slices.DeleteFunc(nodes, func(node corev1.Node) bool { return !agentpool.Ready(&node) })
	return max(r.MaxUnavailable, 1) - max(pool.Count-len(ready), 0), err
}

// members returns a pool's machines, and the Nodes of those that have one.
func (r Nodes) members(ctx context.Context, pool string) ([]corev1.Node, agentpool.Machines, error) {
	machines, err := r.pools().Machines(ctx, pool)
	if err != nil {
		return nil, nil, err
	}
	list, err := r.Kube.Typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, nil, fmt.Errorf("list nodes: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(node corev1.Node) bool { return !machines.Has(&node) }), machines, nil
}

// drifted is a node that has just been seen to differ from its pool.
type drifted struct {
	node  *corev1.Node
	drift hazards.Drift
	pool  agentpool.Pool
}

// look reads pool and Node afresh. It returns nil if there is nothing left to cure.
func (r Nodes) look(ctx context.Context, repair NodeRepair) (*drifted, error) {
	var pool agentpool.Pool
	err := r.pools().RetryBusy(ctx, func() (err error) {
		pool, err = r.pools().Get(ctx, repair.Pool)
		return cmp.Or(err, pool.CheckIdle(), repairable(pool))
	})
	if err != nil {
		return nil, err
	}
	node, err := r.Kube.Typed.CoreV1().Nodes().Get(ctx, repair.Node, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		r.logf("node %s has gone", repair.Node)
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read node %s: %w", repair.Node, err)
	}
	drift := driftOf(pool, node)
	if drift == nil {
		r.logf("node %s no longer differs from its pool, and is left alone", repair.Node)
		return nil, nil
	}
	machines, err := r.pools().Machines(ctx, pool.Name)
	if err != nil {
		return nil, err
	}
	if !machines.Has(node) {
		return nil, fmt.Errorf("node %s is not repaired: Azure does not list it among the machines of pool %s", node.Name, pool.Name)
	}
	return &drifted{node, *drift, pool}, nil
}

func (r Nodes) pools() agentpool.Client {
	return agentpool.Client{Kube: r.Kube, Azure: r.Azure, BusyTimeout: cmp.Or(r.ReadyTimeout, BusyTimeout)}
}

func (r Nodes) logf(format string, args ...any) {
	if r.Logf != nil {
		r.Logf(format, args...)
	}
}
