// Package pools holds the steps that change node pools, and that damage and
// repair their nodes.
package pools

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
)

// Kinds returns the steps of this family.
func Kinds() step.Kinds {
	return step.Kinds{
		"createPool":   &CreatePool{},
		"updatePool":   &UpdatePool{},
		"scalePool":    &ScalePool{},
		"upgradePool":  &UpgradePool{},
		"deletePool":   &DeletePool{},
		"reimage":      &Reimage{},
		"loseLabels":   &LoseLabels{},
		"stripNodes":   &StripNodes{},
		"killNode":     &KillNode{},
		"reviveNode":   &ReviveNode{},
		"drainNodes":   &DrainNodes{},
		"repairNodes":  &RepairNodes{},
		"evictSpot":    &EvictSpot{},
		"stopCluster":  &StopCluster{},
		"startCluster": &StartCluster{},

		"partitionNodes": &PartitionNodes{},
		"healPartition":  &HealPartition{},
	}
}

// Name is the name of a pool.
type Name string

var poolName = regexp.MustCompile(`^[a-z][a-z0-9]{0,11}$`)

// UnmarshalText accepts the names that AKS does.
func (n *Name) UnmarshalText(text []byte) error {
	if !poolName.Match(text) {
		return fmt.Errorf("%q cannot name a pool; use at most 12 lowercase letters and digits, a letter first", text)
	}
	*n = Name(text)
	return nil
}

// Waiting is how a step waits for Nodes once ARM has finished.
type Waiting struct {
	// NoWait ends the step with ARM's operation. Otherwise it ends once the
	// pool has its count of Nodes and the new ones are Ready.
	NoWait bool `json:"noWait,omitempty"`
	// Within is how long the Nodes may take. The default is cloud-operation.
	Within world.Duration `json:"within,omitempty"`
}

// around runs an operation on a pool, and returns the pool as it then is.
func (w Waiting) around(ctx context.Context, arm *step.Arm, pools agentpool.Client, before agentpool.Pool, operation func() error) (agentpool.Pool, error) {
	known, err := pools.Nodes(ctx, before)
	if err != nil {
		return before, err
	}
	if err := operation(); err != nil {
		return before, err
	}
	after, err := pools.Get(ctx, before.Name)
	if err == nil && !w.NoWait {
		_, err = pools.AwaitNodes(ctx, after, known, limit(arm, w.Within))
	}
	return after, err
}

func limit(arm *step.Arm, d world.Duration) time.Duration {
	return arm.Duration(d.Or(world.CloudOperation))
}

func clientOf(arm *step.Arm) (agentpool.Client, error) {
	cloud, err := step.AzureClient(arm)
	return agentpool.Client{Kube: step.Kube(arm), Azure: cloud, BusyTimeout: arm.Duration(world.CloudOperation)}, err
}

func open(ctx context.Context, arm *step.Arm, name Name) (agentpool.Client, agentpool.Pool, error) {
	pools, err := clientOf(arm)
	if err != nil {
		return pools, agentpool.Pool{}, err
	}
	pool, err := pools.Get(ctx, string(name))
	return pools, pool, err
}

func plan(format string, args ...any) ([]step.Change, error) {
	return []step.Change{{Text: fmt.Sprintf(format, args...), ClusterWide: true}}, nil
}
