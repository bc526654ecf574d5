package remedy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/kube"
)

// Scales clears a failed scale, by setting the pool's count to the machines that
// it has. That adds and removes none, and leaves the cause as it is.
type Scales struct {
	Kube  *kube.Client
	Azure *azure.Client
	// Logf, if set, is told of each change.
	Logf func(format string, args ...any)
}

// ScalePlan is what Apply would do.
type ScalePlan struct {
	Repairs []ScaleRepair
	// Skipped says what is left alone, and why.
	Skipped []string
}

// ScaleRepair is the scaling back of one pool.
type ScaleRepair struct {
	Pool string
	// Asked is the count that failed, and Has the number of machines.
	Asked, Has int
}

func (r ScaleRepair) String() string {
	return fmt.Sprintf("pool %s is Failed with a count of %d, and has %d: set the count to %d", r.Pool, r.Asked, r.Has, r.Has)
}

// Plan looks at every Failed pool, and changes nothing.
func (r Scales) Plan(ctx context.Context) (ScalePlan, error) {
	pools, err := r.pools().List(ctx)
	if err != nil {
		return ScalePlan{}, err
	}
	var plan ScalePlan
	for _, pool := range pools {
		if !pool.Failed() {
			continue
		}
		has, why, err := r.judge(ctx, pool)
		switch {
		case err != nil:
			return ScalePlan{}, fmt.Errorf("pool %s: %w", pool.Name, err)
		case why != "":
			plan.Skipped = append(plan.Skipped, fmt.Sprintf("pool %s is Failed, but %s", pool.Name, why))
		default:
			plan.Repairs = append(plan.Repairs, ScaleRepair{pool.Name, pool.Count, has})
		}
	}
	return plan, nil
}

// judge counts a pool's machines, or says why it must be left alone. A PUT
// resumes whatever failed, so only a pool that shows a failed scale gets one.
func (r Scales) judge(ctx context.Context, pool agentpool.Pool) (has int, why string, err error) {
	if pool.Unsupported != "" {
		return 0, pool.Unsupported, nil
	}
	nodes, machines, err := Nodes{Kube: r.Kube, Azure: r.Azure}.members(ctx, pool.Name)
	if err != nil {
		return 0, "", err
	}
	has = len(machines)
	outdated := slices.IndexFunc(nodes, func(node corev1.Node) bool { return isOutdated(pool, &node) })
	switch {
	case outdated >= 0:
		why = "node " + nodes[outdated].Name + " does not run the pool's version or image, and an update would resume that upgrade"
	case has == pool.Count:
		why = "it has the machines that it asks for, so what failed was not a scale"
	case has > pool.Count:
		why = fmt.Sprintf("it has %d machines and a count of %d, as after a failed upgrade or scale-down", has, pool.Count)
	case pool.Autoscaled:
		why = "it has enableAutoScaling set, and AKS refuses to scale such a pool by hand"
	case has == 0 && pool.System:
		why = "no machine of it was found, and a system pool needs one"
	case has > 0 && len(nodes) == 0:
		why = "none of its machines has a Node, so a failed upgrade cannot be ruled out"
	}
	return has, why, nil
}

// isOutdated goes by the Node, since a pool shows the versions that it was asked
// for and not how far an upgrade has come.
func isOutdated(pool agentpool.Pool, node *corev1.Node) bool {
	differs := func(has, wants string) bool { return has != "" && wants != "" && has != wants }
	return differs(strings.TrimPrefix(node.Status.NodeInfo.KubeletVersion, "v"), pool.Version) ||
		differs(node.Labels["kubernetes.azure.com/node-image-version"], pool.NodeImage)
}

func (r Scales) pools() agentpool.Client {
	return agentpool.Client{Azure: r.Azure, BusyTimeout: BusyTimeout}
}

// Apply carries out what of a plan still holds, and names the pools that it has seen recover.
func (r Scales) Apply(ctx context.Context, plan ScalePlan) (cleared []string, err error) {
	var errs []error
	for _, repair := range plan.Repairs {
		done, err := r.clear(ctx, repair)
		if errs = append(errs, err); done {
			cleared = append(cleared, repair.Pool)
		}
	}
	return cleared, errors.Join(errs...)
}

func (r Scales) clear(ctx context.Context, repair ScaleRepair) (bool, error) {
	changed := false
	err := r.pools().Update(ctx, repair.Pool, func(pool agentpool.Pool) (map[string]any, error) {
		if !pool.Failed() {
			return nil, nil
		}
		has, why, err := r.judge(ctx, pool)
		if err != nil {
			return nil, fmt.Errorf("pool %s: %w", pool.Name, err)
		}
		if why != "" || has != repair.Has {
			return nil, fmt.Errorf("pool %s has changed since the plan was made; plan again", pool.Name)
		}
		if r.Logf != nil && !changed {
			r.Logf("setting the count of pool %s to %d", pool.Name, has)
		}
		changed = true
		return map[string]any{"count": has}, nil
	})
	if err != nil || !changed {
		return false, err
	}
	pool, err := r.pools().Get(ctx, repair.Pool)
	if err == nil && (!strings.EqualFold(pool.ProvisioningState, "Succeeded") || pool.Count != repair.Has) {
		err = fmt.Errorf("pool %s is %s with a count of %d", pool.Name, pool.ProvisioningState, pool.Count)
	}
	return err == nil, err
}
