package cni

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/util/podutils"
)

// Gate is the readiness gate of an agent that is Ready only once the network works.
// It does what the readiness probe of a real agent does.
const Gate = "simulate.relapse/network-up"

func hasStarted(agent *corev1.Pod) bool {
	return podutils.IsPodReady(agent) || isGated(agent) && holds(agent, corev1.ContainersReady)
}

func isGated(agent *corev1.Pod) bool {
	return slices.Contains(agent.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: Gate})
}

func holds(pod *corev1.Pod, condition corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
}

func (c *CNI) openGates(ctx context.Context, agents []*corev1.Pod) error {
	const open = `{"status":{"conditions":[{"type":"` + Gate + `","status":"True"}]}}`
	for _, agent := range agents {
		if !isGated(agent) || holds(agent, Gate) {
			continue
		}
		if _, err := c.client.CoreV1().Pods(agent.Namespace).Patch(ctx, agent.Name, types.StrategicMergePatchType, []byte(open), metav1.PatchOptions{FieldManager: c.Name}, "status"); err != nil {
			return fmt.Errorf("open the readiness gate of %s: %w", agent.Name, err)
		}
	}
	return nil
}
