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
	// MaxUnavailable is how many nodes are taken out at a time; 1 by default.
	MaxUnavailable int
	// Force evicts even pods that no controller will make again.
	Force bool
	// DrainTimeout and ReadyTimeout are 10 minutes by default.
	DrainTimeout, ReadyTimeout time.Duration
	// Logf, if set, is told of each change. It must be safe for concurrent use.
	Logf func(format string, args ...any)
}

const nodeTimeout = 10 * time.Minute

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
	nodes := hazards.Each(list.Items, hazards.FromNode)

	var plan NodePlan
	for _, pool := range pools {
		if err := settled(pool); err != nil {
			plan.Skipped = append(plan.Skipped, err.Error())
			continue
		}
		spare := 0
		if pool.System && r.Replace == Recreate {
			spare = max(pool.Count-1, 1)
		}
		if pool.Count > 0 && !slices.ContainsFunc(nodes, pool.Owns) {
			plan.Skipped = append(plan.Skipped, fmt.Sprintf("pool %s has no Node in this cluster; is the context that of %s?", pool.Name, r.Azure.Cluster))
		}
		for _, drift := range hazards.Drifts([]hazards.Pool{pool.Pool}, nodes) {
			plan.Repairs = append(plan.Repairs, NodeRepair{drift.Node.Name, pool.Name, drift.String(), r.action(drift), spare})
		}
	}
	return plan, nil
}

// settled fails unless the pool's last operation succeeded. Otherwise what ARM
// shows, its count included, is only what was asked for.
func settled(pool agentpool.Pool) error {
	switch strings.ToLower(pool.ProvisioningState) {
	case "succeeded", "":
		return nil
	case "failed", "canceled":
		return fmt.Errorf("pool %s is %s; try again once an update of it has succeeded", pool.Name, pool.ProvisioningState)
	}
	return fmt.Errorf("pool %s is %s; try again when that has ended", pool.Name, pool.ProvisioningState)
}

func (r Nodes) action(drift hazards.Drift) string {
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
		size := 1
		for size < min(r.MaxUnavailable, len(todo)) && todo[size].Pool == todo[0].Pool && size != todo[0].spare {
			size++
		}
		cured, blocked, err := r.repairBatch(ctx, todo[:size])
		fixed, errs, todo = append(fixed, cured...), append(errs, blocked, err), todo[size:]
		if err != nil && len(todo) > 0 {
			errs = append(errs, fmt.Errorf("gave up with %d of %d nodes not tried, %s first", len(todo), len(plan.Repairs), todo[0].Node))
			break
		}
	}
	return fixed, errors.Join(errs...)
}

// drifted is a node that has just been seen to differ from its pool.
type drifted struct {
	node  *corev1.Node
	drift hazards.Drift
	// last marks the only node of a system pool, which AKS will not delete.
	last bool
}

// look reads pool and Node afresh. It returns nil if there is nothing left to cure.
func (r Nodes) look(ctx context.Context, repair NodeRepair) (*drifted, error) {
	pool, err := r.pools().Get(ctx, repair.Pool)
	if err != nil {
		return nil, err
	}
	if err := settled(pool); err != nil {
		return nil, err
	}
	node, err := r.Kube.Typed.CoreV1().Nodes().Get(ctx, repair.Node, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		r.logf("node %s has gone", repair.Node)
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read node %s: %w", repair.Node, err)
	}
	drifts := hazards.Drifts([]hazards.Pool{pool.Pool}, []hazards.Node{hazards.FromNode(node)})
	if len(drifts) == 0 {
		r.logf("node %s no longer differs from its pool, and is left alone", repair.Node)
		return nil, nil
	}
	return &drifted{node, drifts[0], pool.System && pool.Count <= 1}, nil
}

func (r Nodes) pools() agentpool.Client { return agentpool.Client{Kube: r.Kube, Azure: r.Azure} }

func (r Nodes) logf(format string, args ...any) {
	if r.Logf != nil {
		r.Logf(format, args...)
	}
}
