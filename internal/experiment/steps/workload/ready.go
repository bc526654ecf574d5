package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
)

// controller is a Deployment or a StatefulSet.
type controller struct {
	metav1.ObjectMeta
	replicas int32
	// trouble is why it cannot create pods, if it says.
	trouble string
}

func (c controller) String() string { return c.Annotations[controllerAnnotation] }

func (w *InstallWorkload) awaitReady(ctx context.Context, arm *step.Arm, simulated bool) (names []string, _ error) {
	// A StatefulSet starts its pods in turn, so the time counts from the last pod to become Ready.
	patience := 2*arm.Duration(world.CloudOperation) + arm.Duration(w.Startup)
	mostReady, progressed := 0, time.Now()
	err := wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		all, err := w.controllers(ctx, arm)
		if err == nil && simulated {
			err = bindClaims(ctx, arm)
		}
		if err != nil {
			return false, err
		}
		pods, err := livePods(ctx, arm)
		if err != nil {
			return false, err
		}
		var unready error
		total := 0
		names = nil
		for _, c := range all {
			ready, why := c.readiness(pods)
			if names, total = append(names, c.String()), total+ready; ready < int(c.replicas) {
				unready = cmp.Or(unready, fmt.Errorf("before any fault, %s has %d of %d pods Ready: %s", c, ready, c.replicas, why))
			}
		}
		if total > mostReady {
			mostReady, progressed = total, time.Now()
		}
		if time.Since(progressed) > patience {
			return true, unready
		}
		return unready == nil, nil
	})
	return names, err
}

// controllers lists those on trial that are to have pods.
func (w *InstallWorkload) controllers(ctx context.Context, arm *step.Arm) (all []controller, _ error) {
	deployments, err := arm.Kubernetes().AppsV1().Deployments("").List(ctx, onTrial(arm))
	if err != nil {
		return nil, err
	}
	sets, err := arm.Kubernetes().AppsV1().StatefulSets("").List(ctx, onTrial(arm))
	if err != nil {
		return nil, err
	}
	for _, d := range deployments.Items {
		c := controller{ObjectMeta: d.ObjectMeta, replicas: ptr.Deref(d.Spec.Replicas, 1)}
		for _, condition := range d.Status.Conditions {
			if condition.Type == appsv1.DeploymentReplicaFailure {
				c.trouble = condition.Message
			}
		}
		all = append(all, c)
	}
	for _, s := range sets.Items {
		all = append(all, controller{ObjectMeta: s.ObjectMeta, replicas: ptr.Deref(s.Spec.Replicas, 1)})
	}
	if all = slices.DeleteFunc(all, func(c controller) bool { return c.replicas == 0 }); len(all) == 0 {
		if w.Only != "" && w.Only != "*" {
			return nil, fmt.Errorf("%s has no Deployment or StatefulSet with replicas whose name matches %q", cmp.Or(w.Chart, w.Manifests), w.Only)
		}
		return nil, errors.New(cmp.Or(w.Chart, w.Manifests) + " has no Deployment or StatefulSet with replicas, so there is nothing to try")
	}
	return all, raiseToAutoscalers(ctx, arm, all)
}

// raiseToAutoscalers keeps a chart that leaves replicas to an autoscaler from being tried with one.
func raiseToAutoscalers(ctx context.Context, arm *step.Arm, all []controller) error {
	for i, c := range all {
		autoscalers, err := arm.Kubernetes().AutoscalingV2().HorizontalPodAutoscalers(c.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, a := range autoscalers.Items {
			if target := a.Spec.ScaleTargetRef; target.Kind+" "+target.Name == c.String() {
				all[i].replicas = max(c.replicas, ptr.Deref(a.Spec.MinReplicas, 1))
			}
		}
	}
	return nil
}

// readiness counts the controller's Ready pods, and says why there are not more.
func (c controller) readiness(pods []corev1.Pod) (ready int, why string) {
	for _, pod := range pods {
		if controllerOf(pod.ObjectMeta) != controllerOf(c.ObjectMeta) {
			continue
		}
		if serves(pod) {
			ready++
		} else if why == "" {
			why = "pod " + pod.Name + ": " + obstacle(pod)
		}
	}
	return ready, cmp.Or(why, c.trouble, "the others were not created")
}

func obstacle(pod corev1.Pod) string {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			return cmp.Or(waiting.Message, waiting.Reason)
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Status == corev1.ConditionFalse {
			return cmp.Or(condition.Message, condition.Reason)
		}
	}
	return string(pod.Status.Phase)
}

// bindClaims gives the workload's claims a volume each, since simulated nodes come with
// no provisioner. Such a volume is in no zone, and needs no attaching.
func bindClaims(ctx context.Context, arm *step.Arm) error {
	core := arm.Kubernetes().CoreV1()
	pods, err := livePods(ctx, arm)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		for _, volume := range pod.Spec.Volumes {
			if volume.PersistentVolumeClaim == nil || pod.Spec.NodeName != "" {
				continue
			}
			claim, err := core.PersistentVolumeClaims(pod.Namespace).Get(ctx, volume.PersistentVolumeClaim.ClaimName, metav1.GetOptions{})
			if err == nil && claim.Spec.VolumeName == "" {
				_, err = core.PersistentVolumes().Create(ctx, volumeFor(claim), metav1.CreateOptions{})
			}
			if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) {
				return err
			}
		}
	}
	return nil
}

func volumeFor(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "relapse-" + string(claim.UID)},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode,
			StorageClassName:       ptr.Deref(claim.Spec.StorageClassName, ""),
			ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name},
			PersistentVolumeSource: corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{Server: "simulated.invalid", Path: "/"}},
		},
	}
}
