package nodes

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// sandbox is what a kubelet remembers of a pod that it has admitted.
type sandbox struct {
	address string
	// volumes never changes, so the Node's worker can read it without a lock.
	volumes []corev1.UniqueVolumeName
	// mounted is when the last volume was attached, and zero until then.
	mounted time.Time
}

// syncPod moves a pod's status to where its script says that it should be by now.
func (c *Cluster) syncPod(ctx context.Context, key string) error {
	pod := cached[corev1.Pod](c.podCache, key)
	if pod == nil {
		return nil
	}
	m := c.machine(pod.Spec.NodeName)
	if m == nil || m.registration() == "" {
		return nil
	}
	switch {
	case pod.DeletionTimestamp != nil:
		// A pod held by a finalizer must reach a terminal phase: the Job controller waits for that.
		if len(pod.Finalizers) > 0 && !ended(pod) {
			return c.report(ctx, pod, statusAt(pod, state{stage: exited, exitCode: exitCodeSIGTERM}, m.address, pod.Status.PodIP))
		}
		if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
			c.nodeWork.Add(m.Name)
			return nil
		}
		return c.deletePod(ctx, pod)
	case ended(pod):
		c.nodeWork.Add(m.Name) // its volumes are free
		return nil
	}

	script, err := scriptOf(pod, c.options.TimeScale)
	if err != nil {
		return c.report(ctx, pod, rejected(pod, "InvalidAnnotation", err.Error()))
	}
	if script.reject != "" {
		return c.report(ctx, pod, rejected(pod, script.reject, "its annotation "+rejectAnnotation+" asks for it"))
	}
	box, err := c.admit(ctx, pod, m)
	if err != nil {
		// For example, a claim is not bound yet. Report ContainerCreating, and retry.
		_ = c.report(ctx, pod, statusAt(pod, state{stage: creating}, m.address, "")) // retried with the rest
		return err
	}
	if box.mounted.IsZero() && c.attached(m.Name, box.volumes) {
		box.mounted = time.Now()
	}
	now := state{stage: creating}
	if !box.mounted.IsZero() {
		var next time.Duration
		if now, next = script.at(time.Since(box.mounted)); next > 0 {
			c.podWork.AddAfter(key, next)
		}
	}
	return c.report(ctx, pod, statusAt(pod, now, m.address, box.address))
}

func (c *Cluster) admit(ctx context.Context, pod *corev1.Pod, m *machine) (*sandbox, error) {
	c.mu.Lock()
	box := c.sandbox[pod.UID]
	c.mu.Unlock()
	if box != nil {
		return box, nil
	}
	volumes, err := c.attachable(ctx, pod)
	if err != nil {
		return nil, err
	}
	box = &sandbox{address: m.address, volumes: volumes}

	c.mu.Lock()
	defer c.mu.Unlock()
	if !pod.Spec.HostNetwork {
		c.podAddresses++
		box.address = address(244, c.podAddresses)
	}
	// Store the sandbox only if the pod still exists: after its delete event, nothing would remove it.
	if current := cached[corev1.Pod](c.podCache, pod.Namespace+"/"+pod.Name); current != nil && current.UID == pod.UID {
		c.sandbox[pod.UID] = box
	}
	if len(volumes) > 0 {
		c.nodeWork.Add(m.Name)
	}
	return box, nil
}

func (c *Cluster) report(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	if equality.Semantic.DeepEqual(pod.Status, status) {
		return nil
	}
	updated := *pod
	updated.Status = status
	_, err := c.api.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, &updated, metav1.UpdateOptions{})
	return err
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
