package pools

import (
	"context"
	"fmt"
	"net/http"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/experiment/step"
)

// DeletePool removes a pool and its nodes.
type DeletePool struct {
	// Name is the pool's name.
	Name Name `json:"name"`
	Waiting
}

// PoolSize tells the check of a region's quota that the pool's machines are free again.
func (d *DeletePool) PoolSize() (pool string, count int, apart bool) { return string(d.Name), 0, false }

// Plan implements step.Planner.
func (d *DeletePool) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return plan("delete pool %s", d.Name)
}

// Do deletes the pool and reads back that it is gone.
func (d *DeletePool) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	pools, pool, err := open(ctx, arm, d.Name)
	if azure.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := pools.Do(ctx, http.MethodDelete, pools.Path(pool.Name), nil); err != nil {
		return nil, fmt.Errorf("delete pool %s: %w", d.Name, err)
	}
	if _, err := pools.Get(ctx, pool.Name); !azure.IsNotFound(err) {
		return nil, err
	}
	if pool.Count = 0; !d.NoWait {
		if _, err := pools.AwaitNodes(ctx, pool, nil, limit(arm, d.Within)); err != nil {
			return nil, err
		}
	}
	return []string{"pool " + pool.Name}, nil
}
