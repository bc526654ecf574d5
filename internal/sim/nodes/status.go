package nodes

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func rejected(pod *corev1.Pod, reason, why string) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.Phase, status.Reason, status.Message = corev1.PodFailed, reason, "Pod was rejected: "+why
	setCondition(&status, corev1.PodReady, false, "PodFailed")
	return status
}

// statusAt builds the pod's status for a state. It keeps the pod's existing
// timestamps, so an unchanged state gives an equal status and needs no write.
func statusAt(pod *corev1.Pod, s state, hostIP, podIP string) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	if status.StartTime == nil {
		status.StartTime = new(metav1.Now())
	}
	status.HostIP, status.HostIPs = hostIP, []corev1.HostIP{{IP: hostIP}}
	started := s.stage != creating
	if started && podIP != "" {
		status.PodIP, status.PodIPs = podIP, []corev1.PodIP{{IP: podIP}}
	}

	unready := "ContainersNotReady"
	switch {
	case !started:
		status.Phase = corev1.PodPending
	case s.stage != exited:
		status.Phase = corev1.PodRunning
	case s.exitCode == 0:
		status.Phase, unready = corev1.PodSucceeded, "PodCompleted"
	default:
		status.Phase, unready = corev1.PodFailed, "PodFailed"
	}
	setCondition(&status, corev1.PodScheduled, true, "")
	setCondition(&status, corev1.PodReadyToStartContainers, started && s.stage != exited, "")
	setCondition(&status, corev1.PodInitialized, started || len(pod.Spec.InitContainers) == 0, "ContainersNotInitialized")
	setCondition(&status, corev1.ContainersReady, s.stage == ready, unready)
	if s.stage == ready {
		unready = "ReadinessGatesNotReady"
	}
	setCondition(&status, corev1.PodReady, s.stage == ready && gatesOpen(pod), unready)

	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, container := range pod.Spec.InitContainers {
		own := s
		if sidecar := container.RestartPolicy != nil; started && !sidecar {
			own = state{stage: exited}
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, containerStatus(pod, container, own))
	}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(pod, container, s))
	}
	return status
}

func containerStatus(pod *corev1.Pod, container corev1.Container, s state) corev1.ContainerStatus {
	began, finished := metav1.Now(), metav1.Now()
	for _, old := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch {
		case old.Name != container.Name:
		case old.State.Running != nil:
			began = old.State.Running.StartedAt
		case old.State.Terminated != nil:
			began, finished = old.State.Terminated.StartedAt, old.State.Terminated.FinishedAt
		case old.LastTerminationState.Terminated != nil:
			began, finished = old.LastTerminationState.Terminated.StartedAt, old.LastTerminationState.Terminated.FinishedAt
		}
	}
	end := &corev1.ContainerStateTerminated{ExitCode: s.exitCode, Reason: "Completed", StartedAt: began, FinishedAt: finished}
	if s.exitCode != 0 {
		end.Reason = "Error"
	}
	status := corev1.ContainerStatus{
		Name: container.Name, Image: container.Image,
		Ready: s.stage == ready, Started: new(s.stage == running || s.stage == ready),
	}
	switch s.stage {
	case creating:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	case running, ready:
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: began}
	case crashLooping:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
		status.LastTerminationState.Terminated, status.RestartCount = end, 1
	case exited:
		status.State.Terminated = end
	}
	return status
}

func gatesOpen(pod *corev1.Pod) bool {
	for _, gate := range pod.Spec.ReadinessGates {
		if !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == gate.ConditionType && c.Status == corev1.ConditionTrue
		}) {
			return false
		}
	}
	return true
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, whyNot string) {
	want := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: whyNot, LastTransitionTime: metav1.Now()}
	if holds {
		want.Status, want.Reason = corev1.ConditionTrue, ""
	}
	switch i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); {
	case i < 0:
		status.Conditions = append(status.Conditions, want)
	case status.Conditions[i].Status != want.Status:
		status.Conditions[i] = want
	default:
		status.Conditions[i].Reason = want.Reason
	}
}
