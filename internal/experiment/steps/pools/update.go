package pools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/relapse/relapse/internal/experiment/step"
)

// UpdatePool changes what a pool declares. Whether its Nodes follow is for a
// check to say.
type UpdatePool struct {
	// Name is the pool's name.
	Name Name `json:"name"`
	// Labels replaces the whole set of labels; {} removes them all.
	Labels map[string]string `json:"labels,omitempty"`
	// Taints replaces the whole list of taints; [] removes them all.
	Taints []Taint `json:"taints,omitempty"`
}

// Validate asks for something to change.
func (u *UpdatePool) Validate() error {
	if u.Labels == nil && u.Taints == nil {
		return errors.New(`give "labels", "taints" or both`)
	}
	return validLabels(u.Labels)
}

// Plan implements step.Planner.
func (u *UpdatePool) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return plan("change the labels or taints of pool %s", u.Name)
}

// Do updates the pool and reads back what differs.
func (u *UpdatePool) Do(ctx context.Context, arm *step.Arm) (changed []string, err error) {
	pools, before, err := open(ctx, arm, u.Name)
	if err != nil {
		return nil, err
	}
	properties := map[string]any{}
	if u.Labels != nil {
		properties["nodeLabels"] = u.Labels
	}
	if u.Taints != nil {
		properties["nodeTaints"] = u.Taints
	}
	if err := pools.Set(ctx, before.Name, properties); err != nil {
		return nil, err
	}
	after, err := pools.Get(ctx, before.Name)
	if err != nil {
		return nil, err
	}
	if !maps.Equal(before.Labels, after.Labels) {
		changed = append(changed, fmt.Sprintf("the labels of pool %s", u.Name))
	}
	if !slices.Equal(before.Taints, after.Taints) {
		changed = append(changed, fmt.Sprintf("the taints of pool %s", u.Name))
	}
	return changed, nil
}
