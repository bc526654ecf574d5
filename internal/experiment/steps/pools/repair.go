package pools

import (
	"context"
	"errors"

	"github.com/relapse/relapse/internal/diagnose/remedy"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// RepairNodes is the remedy of `relapse repair`. It compares ARM's pools with
// the Nodes, then cordons, drains and replaces just those that differ, and
// fails if that does not help.
type RepairNodes struct {
	// Pool narrows the repair to one pool.
	Pool Name `json:"pool,omitempty"`
	// InPlace first tries to write what is missing to the Node.
	InPlace bool `json:"inPlace,omitempty"`
	// Replace is reimage, the default, or recreate, which deletes the machine
	// through the pool's own API and scales back.
	Replace remedy.Replacement `json:"replace,omitempty"`
	// MaxUnavailable is how many nodes are taken out at a time. The default is 1.
	MaxUnavailable int `json:"maxUnavailable,omitempty"`
	// Force evicts even pods that no controller will make again.
	Force bool `json:"force,omitempty"`
	// Within is how long a node may take to drain, and then to come back. The
	// default is cloud-operation.
	Within world.Duration `json:"within,omitempty"`
}

// Validate refuses a negative bound.
func (r *RepairNodes) Validate() error {
	if r.MaxUnavailable < 0 {
		return yamlfile.InField("maxUnavailable", errors.New("it cannot be negative"))
	}
	return nil
}

// Plan implements step.Planner.
func (r *RepairNodes) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	if r.Pool != "" {
		return plan("drain and replace the nodes of pool %s that differ from it", r.Pool)
	}
	return plan("drain and replace the nodes that differ from their pools")
}

// Do names the Nodes that it has seen cured.
func (r *RepairNodes) Do(ctx context.Context, arm *step.Arm) (changed []string, err error) {
	pools, err := clientOf(arm)
	if err != nil {
		return nil, err
	}
	cure := remedy.Nodes{
		Kube: pools.Kube, Azure: pools.Azure, Pool: string(r.Pool),
		InPlace: r.InPlace, Replace: r.Replace, MaxUnavailable: r.MaxUnavailable, Force: r.Force,
		DrainTimeout: limit(arm, r.Within), ReadyTimeout: limit(arm, r.Within), Logf: arm.Logf,
		Skip: func(why string) { arm.Logf("%s", why) },
	}
	todo, err := cure.Plan(ctx)
	if err != nil {
		return nil, err
	}
	for _, skipped := range todo.Skipped {
		arm.Logf("%s", skipped)
	}
	fixed, err := cure.Apply(ctx, todo)
	for _, name := range fixed {
		changed = append(changed, "Node/"+name)
	}
	return changed, err
}
