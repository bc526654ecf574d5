package pools

import (
	"context"
	"fmt"

	"github.com/relapse/relapse/internal/experiment/step"
)

// ScalePool sets the number of nodes in a pool, as `az aks nodepool scale` does.
type ScalePool struct {
	// Name is the pool's name.
	Name Name `json:"name"`
	// Count is the number of nodes to end with.
	Count int `json:"count"`
	Waiting
}

// Validate refuses a count that AKS would.
func (s *ScalePool) Validate() error { return validCount(s.Count) }

// PoolSize tells the check of a region's quota what the step asks for.
func (s *ScalePool) PoolSize() (pool string, count int, apart bool) {
	return string(s.Name), s.Count, false
}

// Plan implements step.Planner.
func (s *ScalePool) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return plan("scale pool %s to %d", s.Name, s.Count)
}

// Do scales the pool and reads its count back.
func (s *ScalePool) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	pools, before, err := open(ctx, arm, s.Name)
	if err != nil {
		return nil, err
	}
	if before.Autoscaled {
		return nil, fmt.Errorf("pool %s has enableAutoScaling set, and AKS refuses to scale such a pool by hand; turn the setting off first", s.Name)
	}
	after, err := s.around(ctx, arm, pools, before, func() error {
		return pools.Set(ctx, before.Name, map[string]any{"count": s.Count})
	})
	switch {
	case err != nil:
		return nil, err
	case after.Count != before.Count:
		return []string{fmt.Sprintf("pool %s, from %d to %d", s.Name, before.Count, after.Count)}, nil
	case after.ProvisioningState != before.ProvisioningState: // a failed scale shows the count that it never reached
		return []string{fmt.Sprintf("pool %s, from %s to %s", s.Name, before.ProvisioningState, after.ProvisioningState)}, nil
	}
	return nil, nil
}
