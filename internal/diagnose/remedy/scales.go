package remedy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/text/nested"
)

// Scales clears a failed scale, by setting the pool's count to the machines that
// it has. That adds and removes none, and leaves the cause as it is.
type Scales struct {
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
	pools, err := agentpool.Client{Azure: r.Azure}.List(ctx)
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
	body, err := r.Azure.Do(ctx, http.MethodGet, pool.ID, nil)
	if err != nil {
		return 0, "", err
	}
	sets, err := r.Azure.List(ctx, "virtualMachineScaleSets")
	if err != nil {
		return 0, "", err
	}
	for _, set := range sets {
		if strings.EqualFold(azure.PoolOf(set), pool.Name) {
			instances, err := r.Azure.ListPath(ctx, nested.Text(set, "id")+"/virtualMachines")
			if err != nil {
				return 0, "", err
			}
			has += len(instances)
		}
	}
	wanted := nested.Text(body, "properties", "orchestratorVersion")
	switch {
	case wanted != "" && pool.Version != "" && !strings.HasPrefix(pool.Version+".", wanted+"."):
		why = "it is part of the way to version " + wanted + ", and an update would resume that upgrade"
	case has == pool.Count:
		why = "it has the machines that it asks for, so what failed was not a scale"
	case pool.Autoscaled:
		why = "the autoscaler sets its count"
	case has == 0 && !strings.EqualFold(nested.Text(body, "properties", "mode"), "User"):
		why = "no machine of it was found, and a system pool needs one"
	case pool.Type != "" && pool.Type != "VirtualMachineScaleSets":
		why = "it is not a scale set, so its machines were not counted"
	}
	return has, why, nil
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
	pools := agentpool.Client{Azure: r.Azure}
	pool, err := pools.Get(ctx, repair.Pool)
	if err != nil || !pool.Failed() {
		return false, err
	}
	has, why, err := r.judge(ctx, pool)
	if err != nil {
		return false, fmt.Errorf("pool %s: %w", pool.Name, err)
	}
	if why != "" || has != repair.Has {
		return false, fmt.Errorf("pool %s has changed since the plan was made; plan again", pool.Name)
	}
	if r.Logf != nil {
		r.Logf("setting the count of pool %s to %d", pool.Name, has)
	}
	if err := pools.Set(ctx, pool.Name, map[string]any{"count": has}); err != nil {
		return false, err
	}
	if pool, err = pools.Get(ctx, pool.Name); err == nil && pool.Failed() {
		err = fmt.Errorf("pool %s is still Failed", pool.Name)
	}
	return err == nil, err
}
