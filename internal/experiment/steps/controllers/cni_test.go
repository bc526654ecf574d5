package controllers

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/internal/sim/cni"
	"github.com/relapse/relapse/internal/testenv/steptest"
)

var (
	// The operator matches by key, whatever the value and the effect.
	startup = corev1.Taint{Key: "node.cilium.io/agent-not-ready", Value: "odd", Effect: corev1.TaintEffectNoExecute}
	other   = corev1.Taint{Key: "other", Effect: corev1.TaintEffectNoSchedule}
)

func machine(name string) fakes.Machine {
	return fakes.Machine{Name: name, Pool: "pool", MaxPods: 30, Labels: map[string]string{"kubernetes.azure.com/agentpool": "pool"}, Taints: []corev1.Taint{startup, other}}
}

// agents starts agents that are held until release is called for their node.
func agents(t *testing.T, arm *steptest.Arm, gates ...corev1.PodReadinessGate) (release func(node string)) {
	selector, template := workload(map[string]string{"simulate.relapse/start-delay": "1h"})
	template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	template.Spec.ReadinessGates = gates
	must(arm.Kubernetes().AppsV1().DaemonSets(arm.NS).Create(t.Context(), &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: "agent"}, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template},
	}, metav1.CreateOptions{}))
	return func(node string) {
		arm.Await("the agent on "+node+" is released", func() bool {
			return slices.ContainsFunc(pods(t, arm), func(pod corev1.Pod) bool {
				return pod.Spec.NodeName == node && nil != must(arm.Kubernetes().CoreV1().Pods(arm.NS).Patch(t.Context(), pod.Name,
					types.MergePatchType, []byte(`{"metadata":{"annotations":null}}`), metav1.PatchOptions{}))
			})
		})
	}
}

type nodeState struct{ network, startupTaint, otherTaint, reportedUp bool }

func state(t *testing.T, name string) nodeState {
	node := must(plane.Kube.Typed.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{}))
	tainted := func(key string) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	}
	return nodeState{
		node.Annotations[cni.NetworkUpPrefix+"agent"] != "", tainted(startup.Key), tainted(other.Key),
		slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Reason == "CiliumIsUp" }),
	}
}

func TestCNIOpensOnlyTheNodeWhoseAgentIsReady(t *testing.T) {
	arm := newArm(t)
	boot(t, machine("quick"), machine("slow"))
	release := agents(t, arm)
	arm.Await("both agents are placed", func() bool {
		all := pods(t, arm)
		return len(all) == 2 && all[0].Spec.NodeName != "" && all[1].Spec.NodeName != ""
	})
	arm.Do("startCNI: {daemonSet: agent}")
	release("quick")
	arm.Await("the node is open", func() bool { return state(t, "quick") == nodeState{network: true, otherTaint: true, reportedUp: true} })
	if got := state(t, "slow"); got != (nodeState{startupTaint: true, otherTaint: true}) {
		t.Errorf("the node without a Ready agent: %+v", got)
	}
}

func TestCNIKeepsTryingWhileRefused(t *testing.T) {
	arm := newArm(t)
	cluster := boot(t, machine("declared"))
	cluster.Declare("pool", nil, []corev1.Taint{startup})
	agents(t, arm)("declared")
	arm.Do("startCNI: {daemonSet: agent}")
	arm.Await("the refusal is noted", func() bool { return arm.Noted("refused") })
	if got := state(t, "declared"); got != (nodeState{network: true, startupTaint: true, otherTaint: true}) {
		t.Errorf("while refused: %+v", got)
	}
	cluster.Declare("pool", nil, nil)
	arm.Await("the node is open", func() bool { return state(t, "declared").reportedUp })
}

func TestCNIWhoseAgentIsReadyBeforeItsNetwork(t *testing.T) {
	arm := newArm(t)
	boot(t, machine("early"), machine("checked"))
	release := agents(t, arm)
	arm.Do("startCNI: {daemonSet: agent, networkDelay: 1h}")
	release("early")
	arm.Await("the node is open with no network", func() bool { return state(t, "early") == nodeState{otherTaint: true, reportedUp: true} })

	arm.Do("startCNI: {daemonSet: agent, networkDelay: 500ms, awaitNetwork: true}")
	release("checked")
	arm.Await("the taint is gone", func() bool {
		got := state(t, "checked")
		if !got.startupTaint && !got.network {
			t.Fatal("the taint went before the network worked")
		}
		return !got.startupTaint
	})
}

func TestAGatedAgentIsReadyOnlyOnceItsNetworkWorks(t *testing.T) {
	arm := newArm(t)
	boot(t, machine("gated"))
	release := agents(t, arm, corev1.PodReadinessGate{ConditionType: cni.Gate})
	arm.Do("startCNI: {daemonSet: agent, networkDelay: 500ms}")
	release("gated")
	arm.Await("the taint is gone", func() bool {
		got := state(t, "gated")
		if !got.startupTaint && !got.network {
			t.Fatal("the taint went before the network worked")
		}
		return !got.startupTaint
	})
}
