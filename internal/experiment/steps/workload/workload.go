// Package workload holds the steps that put a user's own manifests or chart on trial.
package workload

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/relapse/relapse/internal/experiment/step"
)

const (
	// workloadLabel is on each Deployment and StatefulSet on trial, and on its pods.
	// Its value is the arm's namespace.
	workloadLabel = "relapse/workload"
	// controllerAnnotation is on the same objects, and reads "Deployment web".
	controllerAnnotation = "relapse/controller"
	// targetLabel is on what a fault is to hit.
	targetLabel = "relapse/target"
)

// Kinds names the steps.
func Kinds() step.Kinds {
	return step.Kinds{"installWorkload": &InstallWorkload{}, "aimAtWorkload": &AimAtWorkload{}}
}

func onTrial(arm *step.Arm) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: workloadLabel + "=" + arm.NamespaceName()}
}

// controllerOf identifies a Deployment or a StatefulSet, given itself or one of its pods.
func controllerOf(object metav1.ObjectMeta) string {
	return object.Namespace + "/" + object.Annotations[controllerAnnotation]
}

// livePods lists the workload's pods, less those that are being deleted.
func livePods(ctx context.Context, arm *step.Arm) ([]corev1.Pod, error) {
	pods, err := arm.Kubernetes().CoreV1().Pods("").List(ctx, onTrial(arm))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }), nil
}

func serves(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil && podutils.IsPodReady(&pod) }
