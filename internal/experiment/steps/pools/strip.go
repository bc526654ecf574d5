package pools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/relapse/relapse/internal/experiment/step"
)

// StripNodes removes labels and taints from live Nodes through the Kubernetes API.
type StripNodes struct {
	Which
	// Labels are the keys of the labels to remove.
	Labels []string `json:"labels,omitempty"`
	// Taints are the keys of the taints to remove.
	Taints []string `json:"taints,omitempty"`
}

// Validate asks for something to strip, by key alone.
func (s *StripNodes) Validate() error {
	keys := slices.Concat(s.Labels, s.Taints)
	if len(keys) == 0 {
		return errors.New(`give "labels", "taints" or both`)
	}
	for _, key := range keys {
		if validPair(key, "") != nil {
			return fmt.Errorf("%q is not the key of a label or taint; leave out any value and effect", key)
		}
	}
	return s.Which.Validate()
}

// Plan implements step.Planner.
func (s *StripNodes) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return plan("strip labels %v and taints %v from %s", s.Labels, s.Taints, s.Which)
}

// Do names the Nodes that were stored with less than they had.
func (s *StripNodes) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	nodes, err := s.nodes(ctx, arm)
	if err != nil {
		return nil, err
	}
	client := arm.Kubernetes().CoreV1().Nodes()
	return step.Each(nodes, func(picked *corev1.Node) (changed []string, err error) {
		err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			node, err := client.Get(ctx, picked.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			had := s.strip(node)
			if had == 0 {
				return nil
			}
			if node, err = client.Update(ctx, node, metav1.UpdateOptions{}); err == nil && s.strip(node) < had {
				changed = append(changed, "Node/"+node.Name)
			}
			return err
		})
		if err != nil {
			return changed, fmt.Errorf("strip node %s: %w", picked.Name, err)
		}
		return changed, nil
	})
}

// strip edits node, and returns how much it took away.
func (s *StripNodes) strip(node *corev1.Node) int {
	before := len(node.Labels) + len(node.Spec.Taints)
	maps.DeleteFunc(node.Labels, func(key, _ string) bool { return slices.Contains(s.Labels, key) })
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(s.Taints, t.Key) })
	return before - len(node.Labels) - len(node.Spec.Taints)
}
