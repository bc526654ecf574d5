package emulator

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

const nodePollInterval = 100 * time.Millisecond

// nodeAdmin does to Nodes and pods what AKS does during an operation. Its
// methods are called without the server's lock.
type nodeAdmin struct {
	api coreclient.CoreV1Interface
	// timeout is how long a wait may go on without progress.
	timeout time.Duration
}

func (a nodeAdmin) cordon(ctx context.Context, nodes []string, closed bool) error {
	patch := fmt.Appendf(nil, `{"spec": {"unschedulable": %t}}`, closed)
	for _, node := range nodes {
		if _, err := a.api.Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cordon node %s: %w", node, err)
		}
	}
	return nil
}

func (a nodeAdmin) pods(ctx context.Context, nodes []string) (pods []corev1.Pod, err error) {
	for _, node := range nodes {
		list, err := a.api.Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
		if err != nil {
			return nil, fmt.Errorf("list the pods of node %s: %w", node, err)
		}
		pods = append(pods, list.Items...)
	}
	return pods, nil
}

// evictable returns the pods that a drain must move: all but static pods and those of DaemonSets.
func (a nodeAdmin) evictable(ctx context.Context, nodes []string) ([]corev1.Pod, error) {
	pods, err := a.pods(ctx, nodes)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
		owner := metav1.GetControllerOf(&pod)
		return static || owner != nil && owner.Kind == "DaemonSet"
	}), err
}

// drain cordons nodes and evicts their pods, so PodDisruptionBudgets hold. It gives
// up, and uncordons them, once no pod has left for the timeout.
func (a nodeAdmin) drain(ctx context.Context, nodes []string) error {
	if err := a.cordon(ctx, nodes, true); err != nil {
		return err
	}
	fewest, progress := -1, time.Now()
	for {
		pods, err := a.evictable(ctx, nodes)
		if err != nil || len(pods) == 0 {
			return err
		}
		if fewest < 0 || len(pods) < fewest {
			fewest, progress = len(pods), time.Now()
		}
		if blocked := a.evict(ctx, pods); time.Since(progress) > a.timeout {
			_ = a.cordon(ctx, nodes, false) // the blocked drain is the error to report
			return blocked
		}
		if err := pause(ctx, nodePollInterval, nil); err != nil {
			return err
		}
	}
}

// evict asks once for each pod to go, and returns the error to give if they never do.
func (a nodeAdmin) evict(ctx context.Context, pods []corev1.Pod) error {
	blocked, cause := pods[0], "it was evicted, and has not terminated"
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		err := a.api.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
			MaxRetries(0). // a budget's refusal can ask for a pause of 10 s
			Body(&policyv1.Eviction{
				TypeMeta:      metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
				ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
				DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
			}).Do(ctx).Error()
		if err != nil && !apierrors.IsNotFound(err) {
			blocked, cause = pod, err.Error()
			if budget, named := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); named {
				cause += " " + budget.Message
			}
		}
	}
	return upgradeFailed("PodDrainFailure", "Drain of node %s failed on pod %s/%s: %s", blocked.Spec.NodeName, blocked.Namespace, blocked.Name, cause)
}

// awaitReady waits until the scheduler can use each of nodes.
func (a nodeAdmin) awaitReady(ctx context.Context, nodes []string) error {
	for _, name := range nodes {
		ready := false
		// A stopped node controller leaves its taint on, which only delays the upgrade.
		_ = wait.PollUntilContextTimeout(ctx, nodePollInterval, a.timeout, true, func(ctx context.Context) (bool, error) {
			node, err := a.api.Nodes().Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return false, nil
			}
			ready = slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
				return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
			})
			return ready && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady }), nil
		})
		if err := ctx.Err(); err != nil {
			return err
		}
		if !ready {
			return upgradeFailed("NodesNotReady", "Node %s was not Ready %s after it booted.", name, a.timeout)
		}
	}
	return nil
}

// markDown says of the pods on machines that have lost power what the node controller would in time.
func (a nodeAdmin) markDown(ctx context.Context, nodes []string) error {
	pods, err := a.pods(ctx, nodes)
	patch := []byte(`{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`)
	for _, pod := range pods {
		// A pod that refuses the patch is deleted with its Node all the same.
		_, _ = a.api.Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	return err
}

// administer runs do on the Nodes of instances, if their cluster has an API server.
func (s *Server) administer(ctx context.Context, cluster *resource, instances []*resource, do func(nodeAdmin, context.Context, []string) error) error {
	api, err := s.apiServer(ctx, cluster)
	if api == nil || len(instances) == 0 {
		return err
	}
	var nodes []string
	for _, instance := range instances {
		nodes = append(nodes, nodeName(instance))
	}
	return s.unlocked(func() error { return do(nodeAdmin{api, s.config.DrainTimeout}, ctx, nodes) })
}
