package remedy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/azure/agentpool"
)

// patient is one node's way through a batch.
type patient struct {
	NodeRepair
	// emptied is set once the node is drained and still needs replacing.
	emptied *drifted
	// before is the Node as it was when the repair cordoned it.
	before *corev1.Node
	cured  bool
	// blocked is why the node could not be drained.
	blocked error
}

// repairBatch takes nodes of one pool out together, and always puts their cordons back.
func (r Nodes) repairBatch(ctx context.Context, repairs []NodeRepair) (cured []string, blocked, err error) {
	patients := make([]*patient, len(repairs))
	for i, repair := range repairs {
		patients[i] = &patient{NodeRepair: repair}
	}
	err = together(patients, func(p *patient) error { return r.prepare(ctx, p) })
	if err == nil && len(patients) > 1 {
		// The first to be drained has waited for the last.
		err = together(emptiedOf(patients), func(p *patient) (err error) {
			p.emptied, err = r.lookAfterDrain(ctx, p)
			return err
		})
	}
	if emptied := emptiedOf(patients); err == nil && len(emptied) > 0 {
		if r.Replace == Recreate {
			err = r.recreate(ctx, emptied)
		} else {
			err = together(emptied, func(p *patient) error { return r.reimage(ctx, p) })
		}
	}

	// An interrupt must not leave a node cordoned.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	for _, p := range patients {
		err, blocked = errors.Join(err, r.restoreCordon(ctx, p)), errors.Join(blocked, p.blocked)
		if p.cured {
			cured = append(cured, p.Node)
		}
	}
	return cured, blocked, err
}

func emptiedOf(patients []*patient) []*patient {
	return slices.DeleteFunc(slices.Clone(patients), func(p *patient) bool { return p.emptied == nil })
}

// prepare cures a node in place if it may and can, and otherwise empties it.
func (r Nodes) prepare(ctx context.Context, p *patient) error {
	seen, err := r.look(ctx, p.NodeRepair)
	if seen == nil {
		return err
	}
	undrained := r.curesUndrained(seen.drift)
	if undrained {
		if p.cured, err = r.relabel(ctx, seen); p.cured || err != nil {
			return err
		}
	}

	if !r.canReplace(seen.pool) {
		if r.Skip != nil {
			r.Skip(autoscaled(p.NodeRepair))
		}
		return nil
	}
	if p.blocked = r.mayTakeOut(ctx, seen); p.blocked != nil {
		return ctx.Err()
	}

	p.before = seen.node
	r.logf("cordon and drain node %s", p.Node)
	drainer := Drainer{Kube: r.Kube, Force: r.Force, Timeout: cmp.Or(r.DrainTimeout, nodeTimeout)}
	if _, err := drainer.Drain(ctx, seen.node); err != nil {
		p.blocked = fmt.Errorf("node %s is not repaired: %w", p.Node, err)
		return ctx.Err()
	}

	if seen, err = r.lookAfterDrain(ctx, p); seen == nil {
		return err
	}
	if r.InPlace && !seen.drift.Zoneless && !undrained {
		if p.cured, err = r.relabel(ctx, seen); p.cured || err != nil {
			return err
		}
	}
	p.emptied = seen
	return nil
}

// mayTakeOut says why a node must stay in service, if it must.
func (r Nodes) mayTakeOut(ctx context.Context, seen *drifted) error {
	name, pool := seen.node.Name, seen.pool
	if r.Replace == Recreate && pool.System && pool.Count <= 1 {
		return fmt.Errorf("node %s is not repaired: AKS will not delete the only node of system pool %s; add a node first, or replace it by %s", name, pool.Name, Reimage)
	}
	if !agentpool.Ready(seen.node) {
		return nil // it is out of service already
	}
	room, err := r.room(ctx, pool.Name)
	if err == nil && room < 1 {
		limit := max(r.MaxUnavailable, 1)
		err = fmt.Errorf("pool %s already has %d of its %d nodes missing or not Ready, and at most %d may be unavailable", pool.Name, limit-room, pool.Count, limit)
	}
	if err != nil {
		return fmt.Errorf("node %s is not repaired: %w", name, err)
	}
	return nil
}

// lookAfterDrain returns nil unless the node still differs and is still closed
// to pods. A drain can take minutes, and someone else may have acted meanwhile.
func (r Nodes) lookAfterDrain(ctx context.Context, p *patient) (*drifted, error) {
	seen, err := r.look(ctx, p.NodeRepair)
	if seen != nil && (seen.node.UID != p.before.UID || !seen.node.Spec.Unschedulable) {
		p.blocked = fmt.Errorf("node %s is not repaired: it was uncordoned or replaced during the drain, so it may hold pods again", p.Node)
		return nil, nil
	}
	return seen, err
}

// restoreCordon lifts the repair's own cordon. Someone else's stays, and passes
// to the Node that has taken the name.
func (r Nodes) restoreCordon(ctx context.Context, p *patient) error {
	if p.before == nil {
		return nil
	}
	node, err := r.Kube.Typed.CoreV1().Nodes().Get(ctx, p.Node, metav1.GetOptions{})
	if wasCordoned := p.before.Spec.Unschedulable; err == nil && wasCordoned != (node.UID == p.before.UID) {
		err = Drainer{Kube: r.Kube}.Cordon(ctx, node, wasCordoned)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("put back the cordon of node %s as it was; see `kubectl get node %[1]s`: %w", p.Node, err)
	}
	return nil
}

func together(patients []*patient, do func(*patient) error) error {
	errs := make([]error, len(patients))
	var wg sync.WaitGroup
	for i, p := range patients {
		wg.Go(func() { errs[i] = do(p) })
	}
	wg.Wait()
	return errors.Join(errs...)
}
