package nodes

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// No container runs. These annotations on a pod say how its containers would behave.
const (
	startDelayAnnotation = "simulate.relapse/start-delay"
	readyDelayAnnotation = "simulate.relapse/ready-delay"
	runForAnnotation     = "simulate.relapse/run-for"
	exitCodeAnnotation   = "simulate.relapse/exit-code"
	rejectAnnotation     = "simulate.relapse/reject"
)

// exitCodeSIGTERM is the exit code of a process ended by SIGTERM.
const exitCodeSIGTERM = 143

// script is how a pod's containers behave, timed from when its volumes are mounted.
type script struct {
	reject                         string
	startDelay, readyDelay, runFor time.Duration
	exits, restarts                bool
	exitCode                       int32
}

type stage int

const (
	creating stage = iota
	running
	ready
	crashLooping
	exited
)

type state struct {
	stage    stage
	exitCode int32
}

func scriptOf(pod *corev1.Pod, timeScale float64) (script, error) {
	var errs []error
	duration := func(key string) time.Duration {
		text, given := pod.Annotations[key]
		length, err := time.ParseDuration(text)
		if given && (err != nil || length < 0) {
			errs = append(errs, fmt.Errorf("%s: %q is not a duration such as 2s", key, text))
		}
		return time.Duration(float64(length) * timeScale)
	}
	s := script{
		reject:     pod.Annotations[rejectAnnotation],
		startDelay: duration(startDelayAnnotation),
		readyDelay: duration(readyDelayAnnotation),
		runFor:     duration(runForAnnotation),
	}
	text, hasCode := pod.Annotations[exitCodeAnnotation]
	code, err := strconv.ParseUint(text, 10, 8)
	if hasCode && err != nil {
		errs = append(errs, fmt.Errorf("%s: %q is not a number from 0 to 255", exitCodeAnnotation, text))
	}
	s.exitCode = int32(code)

	owner := metav1.GetControllerOf(pod)
	s.exits = hasCode || metav1.HasAnnotation(pod.ObjectMeta, runForAnnotation) || owner != nil && owner.Kind == "Job"
	s.restarts = pod.Spec.RestartPolicy == corev1.RestartPolicyAlways ||
		pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure && s.exitCode != 0
	return s, errors.Join(errs...)
}

// at returns the state at an age, and the time until the next change, or 0 if there is none.
func (s script) at(age time.Duration) (state, time.Duration) {
	ran := age - s.startDelay
	switch {
	case ran < 0:
		return state{stage: creating}, -ran
	case s.exits && ran >= s.runFor && s.restarts:
		return state{crashLooping, s.exitCode}, 0
	case s.exits && ran >= s.runFor:
		return state{exited, s.exitCode}, 0
	case ran < s.readyDelay && (!s.exits || s.readyDelay < s.runFor):
		return state{stage: running}, s.readyDelay - ran
	case ran < s.readyDelay:
		return state{stage: running}, s.runFor - ran
	case s.exits:
		return state{stage: ready}, s.runFor - ran
	}
	return state{stage: ready}, 0
}
