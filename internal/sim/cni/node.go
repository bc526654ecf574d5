package cni

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// upReason is what Cilium's operator gives for NetworkUnavailable=False.
const upReason = "CiliumIsUp"

// bringNetworkUp does the agent's job. It returns the updated Node.
func (c *CNI) bringNetworkUp(ctx context.Context, node *corev1.Node) (_ *corev1.Node, up bool, err error) {
	key := NetworkUpPrefix + c.Name
	if _, up := node.Annotations[key]; up {
		delete(c.readySince, node.UID)
		return node, true, nil
	}
	if _, seen := c.readySince[node.UID]; !seen {
		c.readySince[node.UID] = time.Now()
	}
	if left := c.NetworkDelay - time.Since(c.readySince[node.UID]); left > 0 {
		c.queue.AddAfter(node.Name, left)
		return node, false, nil
	}
	// The resourceVersion keeps a stale cache from overwriting a time that is already recorded.
	node, err = c.patch(ctx, node, types.MergePatchType, map[string]any{"metadata": metav1.ObjectMeta{
		ResourceVersion: node.ResourceVersion,
		Annotations:     map[string]string{key: time.Now().UTC().Format(time.RFC3339Nano)},
	}})
	if err != nil {
		return nil, false, fmt.Errorf("record that the network works: %w", err)
	}
	c.Logf("%s on %s: the network works", c.Name, node.Name)
	return node, true, nil
}

// removeTaint matches by key alone. The test operation makes the patch fail if
// anyone has changed the taints since they were read.
func (c *CNI) removeTaint(ctx context.Context, node *corev1.Node) error {
	startup := func(t corev1.Taint) bool { return t.Key == c.Taint }
	if !slices.ContainsFunc(node.Spec.Taints, startup) {
		return nil
	}
	type operation struct {
		Op    string         `json:"op"`
		Path  string         `json:"path"`
		Value []corev1.Taint `json:"value"`
	}
	node, err := c.patch(ctx, node, types.JSONPatchType, []operation{
		{"test", "/spec/taints", node.Spec.Taints},
		{"replace", "/spec/taints", slices.DeleteFunc(slices.Clone(node.Spec.Taints), startup)},
	})
	if err != nil {
		return fmt.Errorf("remove the taint %s: %w", c.Taint, err)
	}
	if slices.ContainsFunc(node.Spec.Taints, startup) {
		return fmt.Errorf("remove the taint %s: admission put it back within the same request", c.Taint)
	}
	c.Logf("%s on %s: removed the taint %s", c.Name, node.Name, c.Taint)
	return nil
}

func (c *CNI) reportUp(ctx context.Context, node *corev1.Node) error {
	if slices.ContainsFunc(node.Status.Conditions, func(had corev1.NodeCondition) bool {
		return had.Type == corev1.NodeNetworkUnavailable && had.Status == corev1.ConditionFalse && had.Reason == upReason
	}) {
		return nil
	}
	now := metav1.Now()
	_, err := c.patch(ctx, node, types.StrategicMergePatchType, map[string]any{"status": map[string]any{"conditions": []corev1.NodeCondition{{
		Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionFalse, Reason: upReason,
		Message: "set by a simulated CNI operator", LastHeartbeatTime: now, LastTransitionTime: now,
	}}}}, "status")
	if err != nil {
		return fmt.Errorf("set NetworkUnavailable to False: %w", err)
	}
	return nil
}

func (c *CNI) patch(ctx context.Context, node *corev1.Node, kind types.PatchType, body any, subresource ...string) (*corev1.Node, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return c.client.CoreV1().Nodes().Patch(ctx, node.Name, kind, data, metav1.PatchOptions{FieldManager: c.Name}, subresource...)
}
