package remedy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

// relabel writes what is missing to the Node. A refusal is no error: AKS's node
// webhook is expected to give one.
func (r Nodes) relabel(ctx context.Context, seen *drifted) (cured bool, err error) {
	nodes, name := r.Kube.Typed.CoreV1().Nodes(), seen.node.Name
	var node *corev1.Node
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if node, err = nodes.Get(ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
		drift := hazards.Compare(seen.drift.Pool, hazards.FromNode(node))
		for key, value := range drift.Labels {
			metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
		}
		for _, want := range drift.Taints {
			others := slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&want) })
			node.Spec.Taints = append(others, want)
		}
		node, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
	switch {
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
		r.logf("node %s cannot be changed in place: %v", name, err)
		return false, nil
	case err != nil:
		return false, fmt.Errorf("update node %s: %w", name, err)
	case hazards.Compare(seen.drift.Pool, hazards.FromNode(node)).Found():
		r.logf("node %s cannot be changed in place: admission undid the change", name)
		return false, nil
	}
	r.logf("restored %s on node %s", seen.drift, name)
	return true, nil
}

func (r Nodes) reimage(ctx context.Context, p *patient) error {
	r.logf("reimage node %s", p.Node)
	if err := r.pools().RetryBusy(ctx, func() error { return r.pools().Reimage(ctx, p.emptied.drift.Node) }); err != nil {
		return fmt.Errorf("node %s is not repaired: %w", p.Node, err)
	}
	var left hazards.Drift
	err := r.pools().Await(ctx, cmp.Or(r.ReadyTimeout, nodeTimeout), func(ctx context.Context) error {
		node, err := r.Kube.Typed.CoreV1().Nodes().Get(ctx, p.Node, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if !agentpool.Ready(node) {
			return errors.New("it is not Ready")
		}
		// A new Node shows at once what it was given; the old may yet be replaced.
		if left = hazards.Compare(p.emptied.drift.Pool, hazards.FromNode(node)); left.Found() && node.UID == p.before.UID {
			return fmt.Errorf("it has not registered afresh, and still lacks %s", left)
		}
		return nil
	})
	if err == nil && left.Found() {
		err = fmt.Errorf("it still lacks %s", left)
	}
	if err != nil {
		return fmt.Errorf("a reimage did not help node %s: %w; try replacing it by %s", p.Node, err, Recreate)
	}
	r.logf("node %s is back and matches its pool", p.Node)
	p.cured = true
	return nil
}
