package emulator

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
)

// relabel carries a change of a pool's labels and taints to its live Nodes.
func (s *Server) relabel(ctx context.Context, pool *resource, before, now definition) error {
	api, err := s.apiServer(ctx, pool.parent)
	if api == nil {
		return err
	}
	declare(pool, definition{}) // or the node webhook would refuse AKS itself
	var unregistered []*resource
	for _, instance := range poolInstances(pool) {
		name := nodeName(instance)
		err := s.unlocked(func() error { return relabelNode(ctx, api.Nodes(), name, before, now) })
		if apierrors.IsNotFound(err) && instance.instance.power != deallocated {
			unregistered = append(unregistered, instance)
		} else if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return s.boot(ctx, unregistered)
}

func relabelNode(ctx context.Context, nodes coreclient.NodeInterface, name string, before, now definition) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		labels := map[string]string{}
		maps.Copy(labels, node.Labels)
		for key := range before.Labels {
			delete(labels, key)
		}
		maps.Copy(labels, now.Labels)
		node.Labels = labels
		for _, taint := range slices.Concat(before.Taints, now.Taints) {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
		}
		node.Spec.Taints = append(node.Spec.Taints, now.Taints...)
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}
