package admission

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/relapse/relapse/internal/experiment/step"
)

// Backend names the workloads in the cluster that a served webhook depends on.
type Backend struct {
	// Deployment must exist, and the webhook answers only while one of its pods is Ready.
	Deployment string `json:"deployment"`
	// Jobs must all have succeeded before the webhook answers, such as the Job that
	// issues its certificate.
	Jobs []string `json:"jobs,omitempty"`
	// Namespace holds the Deployment and the Jobs. The default is the arm's.
	Namespace string `json:"namespace,omitempty"`
}

// resolved fills in the namespace. It looks the Deployment up so that a misspelt
// name is an error, and not a webhook that is always down.
func (b Backend) resolved(ctx context.Context, arm *step.Arm) (_ Backend, err error) {
	if b.Namespace == "" {
		if b.Namespace, err = arm.Namespace(ctx); err != nil {
			return b, err
		}
	}
	_, err = arm.Kubernetes().AppsV1().Deployments(b.Namespace).Get(ctx, b.Deployment, metav1.GetOptions{})
	return b, err
}

// running returns nil if the webhook can answer, and otherwise the reason. It uses no
// cache, so it agrees with a step that has just waited for the workloads.
func (b Backend) running(ctx context.Context, client kubernetes.Interface) error {
	for _, name := range b.Jobs {
		job, err := client.BatchV1().Jobs(b.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if job.Status.Succeeded == 0 {
			return fmt.Errorf("its Job %s has not succeeded", name)
		}
	}
	deployment, err := client.AppsV1().Deployments(b.Namespace).Get(ctx, b.Deployment, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pods, err := client.CoreV1().Pods(b.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector)})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil && podutils.IsPodReady(&pod) }) {
		return fmt.Errorf("its Deployment %s has no Ready pod", b.Deployment)
	}
	return nil
}
