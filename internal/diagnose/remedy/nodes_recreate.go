package remedy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

// recreate deletes drained machines of one pool, scales it back, and waits for the new Nodes.
func (r Nodes) recreate(ctx context.Context, patients []*patient) error {
	pool := patients[0].emptied.pool
	was := agentpool.Capacity{Pool: pool.Name, Count: pool.Count}
	for _, p := range patients {
		was.Deleting = append(was.Deleting, p.Node)
	}
	known, err := r.pools().Machines(ctx, pool.Name)
	if err == nil {
		err = r.deleteAndScaleBack(ctx, was)
	}
	if err == nil {
		err = r.awaitReplacements(ctx, was, known)
	}
	if err != nil {
		return fmt.Errorf("replace %s: %w", strings.Join(was.Deleting, ", "), err)
	}
	for _, p := range patients {
		p.cured = true
	}
	return nil
}

func (r Nodes) deleteAndScaleBack(ctx context.Context, was agentpool.Capacity) (err error) {
	restored, uninterrupted := func() {}, ctx
	if r.Journal != nil {
		if restored, err = r.Journal(was); err != nil {
			return err
		}
		var cancel func()
		uninterrupted, cancel = context.WithTimeout(context.WithoutCancel(ctx), 2*time.Hour)
		defer cancel()
		defer context.AfterFunc(ctx, func() {
			r.logf("bringing pool %s back to %d nodes before stopping; after a second Ctrl-C, `relapse clean` does that", was.Pool, was.Count)
		})()
	}

	pools := r.pools()
	r.logf("delete %s from pool %s", strings.Join(was.Deleting, ", "), was.Pool)
	deleteErr := pools.RetryBusy(ctx, func() error {
		if err := r.checkCapacity(ctx, was); err != nil {
			return err
		}
		_, err := r.Azure.Do(uninterrupted, http.MethodPost, pools.Path(was.Pool)+"/deleteMachines", map[string]any{"machineNames": was.Deleting})
		return err
	})
	// A deletion that reports a failure may have taken machines all the same.
	r.logf("scale pool %s back to %d", was.Pool, was.Count)
	if _, err = pools.Restore(uninterrupted, was); err == nil || errors.Is(err, agentpool.ErrResized) {
		restored()
	} else {
		err = fmt.Errorf("%w; the pool may be left short, which this puts right: "+
			"az aks nodepool scale --resource-group %s --cluster-name %s --name %s --node-count %d",
			err, r.Azure.ResourceGroup, r.Azure.Cluster, was.Pool, was.Count)
	}
	return errors.Join(deleteErr, err)
}

// checkCapacity fails unless scaling back to the count would replace exactly the machines that are deleted.
func (r Nodes) checkCapacity(ctx context.Context, was agentpool.Capacity) error {
	pool, err := r.pools().Get(ctx, was.Pool)
	if err = cmp.Or(err, pool.CheckIdle(), repairable(pool)); err != nil {
		return err
	}
	machines, err := r.pools().Machines(ctx, was.Pool)
	switch {
	case err != nil:
		return err
	case pool.Autoscaled || pool.Count != was.Count:
		return agentpool.ErrResized
	case len(machines) != pool.Count:
		return fmt.Errorf("pool %s has a count of %d and %d machines, so a deleted one might not be replaced", pool.Name, pool.Count, len(machines))
	}
	return nil
}

// awaitReplacements returns nil once it has read that the deleted machines are
// gone, and that as many new ones are in service and match the pool.
func (r Nodes) awaitReplacements(ctx context.Context, was agentpool.Capacity, known agentpool.Machines) error {
	var fresh []corev1.Node
	err := r.pools().Await(ctx, cmp.Or(r.ReadyTimeout, nodeTimeout), func(ctx context.Context) error {
		nodes, machines, err := r.members(ctx, was.Pool)
		if err != nil {
			return err
		}
		for _, name := range was.Deleting {
			if _, there := machines[name]; there {
				return fmt.Errorf("machine %s is still there", name)
			}
		}
		fresh = slices.DeleteFunc(nodes, func(node corev1.Node) bool { return known.Has(&node) || !agentpool.InService(&node) })
		if len(fresh) < len(was.Deleting) {
			return fmt.Errorf("%d of %d new nodes are Ready", len(fresh), len(was.Deleting))
		}
		return nil
	})
	if err != nil {
		return err
	}
	pool, err := r.pools().Get(ctx, was.Pool)
	if err != nil {
		return err
	}
	for _, node := range fresh {
		if drift := hazards.Compare(pool.Pool, hazards.FromNode(&node)); drift.Found() {
			return fmt.Errorf("it did not help: the new node %s lacks %s", node.Name, drift)
		}
	}
	return nil
}
