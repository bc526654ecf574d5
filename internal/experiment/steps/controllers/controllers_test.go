package controllers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/internal/component/controlplane"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/experiment/steps/admission"
	"github.com/relapse/relapse/internal/sim/nodes"
	"github.com/relapse/relapse/internal/testenv/planetest"
	"github.com/relapse/relapse/internal/testenv/steptest"
)

var plane *controlplane.Plane

func TestMain(m *testing.M) { planetest.Main(m, &plane) }

func newArm(t *testing.T) *steptest.Arm {
	kinds := Kinds()
	maps.Copy(kinds, admission.Kinds())
	return steptest.New(t, plane, kinds)
}

// must is for calls whose failure is no finding about the code under test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// boot runs simulated kubelets until the test ends.
func boot(t *testing.T, machines ...fakes.Machine) *nodes.Cluster {
	cluster := must(nodes.Start(t.Context(), plane.Kube, nodes.Options{Listen: plane.Listen, TimeScale: 1}))
	t.Cleanup(func() {
		for _, m := range machines {
			if err := cluster.Remove(context.Background(), m.Name); err != nil {
				t.Error(err)
			}
		}
		if err := cluster.Stop(context.Background()); err != nil {
			t.Error(err)
		}
	})
	for _, m := range machines {
		if err := cluster.Boot(t.Context(), m); err != nil {
			t.Fatal(err)
		}
	}
	return cluster
}

func workload(annotations map[string]string) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	app := map[string]string{"app": "a"}
	return &metav1.LabelSelector{MatchLabels: app}, corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: app, Annotations: annotations},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}},
	}
}

func pods(t *testing.T, arm *steptest.Arm) []corev1.Pod {
	return must(arm.Kubernetes().CoreV1().Pods(arm.NS).List(t.Context(), metav1.ListOptions{})).Items
}

func statefulSet(t *testing.T, arm *steptest.Arm, replicas int32) {
	selector, template := workload(nil)
	must(arm.Kubernetes().AppsV1().StatefulSets(arm.NS).Create(t.Context(), &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: "db"},
		Spec:       appsv1.StatefulSetSpec{Replicas: &replicas, Selector: selector, Template: template},
	}, metav1.CreateOptions{}))
}

func TestAStoppedSchedulerJudgesNothing(t *testing.T) {
	arm := newArm(t)
	if first, second := arm.Do("stopController: {name: kube-scheduler}"), arm.Do("stopController: {name: kube-scheduler}"); len(first) != 1 || len(second) != 0 {
		t.Errorf("stopping changed %v, then %v", first, second)
	}
	statefulSet(t, arm, 1)
	arm.Await("there is a pod", func() bool { return len(pods(t, arm)) == 1 })
	judged := func() bool { return len(pods(t, arm)[0].Status.Conditions) > 0 }
	if judged() {
		t.Fatal("a stopped scheduler judged the pod")
	}
	if err := step.End(t.Context(), arm.Arm); err != nil {
		t.Fatal(err)
	}
	arm.Await("the end of the arm has brought the scheduler back", judged)
}

type recordedControllers []string

func (r *recordedControllers) Stop(context.Context, string) error {
	*r = append(*r, "stop")
	return nil
}

func (r *recordedControllers) Start(context.Context, string) error {
	*r = append(*r, "start")
	return nil
}

func TestControllersAreStartedOnlyWhenStopped(t *testing.T) {
	arm, calls := newArm(t), &recordedControllers{}
	arm.World.Controllers = calls
	for _, kind := range []string{"start", "restart", "stop", "restart", "stop", "start"} {
		arm.Do(kind + "Controller: {name: cluster-api}")
	}
	if want := []string{"stop", "start", "stop", "start", "stop", "start"}; !slices.Equal(*calls, want) {
		t.Errorf("calls = %v, want %v", *calls, want)
	}
}

func TestChurnMovesPodsBySeed(t *testing.T) {
	arm := newArm(t)
	if changed := arm.Do("churnPods: {selector: app=a}"); len(changed) != 0 {
		t.Errorf("with no pods, changed %v", changed)
	}
	boot(t, fakes.Machine{Name: "left", MaxPods: 30}, fakes.Machine{Name: "right", MaxPods: 30})
	statefulSet(t, arm, 3)
	places := func() map[string]string {
		at := map[string]string{}
		for _, pod := range pods(t, arm) {
			if pod.Status.Phase == corev1.PodRunning {
				at["Pod/"+pod.Name] = pod.Spec.NodeName
			}
		}
		return at
	}
	arm.Await("the pods run", func() bool { return len(places()) == 3 })

	before := places()
	moved := arm.Do("churnPods: {selector: app=a, move: true}")[0]
	if after := places(); after[moved] == "" || after[moved] == before[moved] {
		t.Errorf("%s did not move: %v, then %v", moved, before, after)
	}
	if must(arm.Kubernetes().CoreV1().Nodes().Get(t.Context(), before[moved], metav1.GetOptions{})).Spec.Unschedulable {
		t.Error("the node stays cordoned")
	}
	const churn = "churnPods: {selector: app=a, times: 4}"
	if first, second := arm.Do(churn), arm.Do(churn); len(first) != 4 || !slices.Equal(first, second) {
		t.Errorf("one seed gave %v, then %v", first, second)
	}
}

func TestChurnSaysWhenNothingReplacesAPod(t *testing.T) {
	arm := newArm(t)
	_, template := workload(nil)
	template.Name = "lone"
	arm.Await("the pod is made", func() bool {
		_, err := arm.Kubernetes().CoreV1().Pods(arm.NS).Create(t.Context(), &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, metav1.CreateOptions{})
		return err == nil
	})
	_, err := arm.Try("churnPods: {selector: app=a, within: 200ms}")
	if _, unmet := errors.AsType[*observe.UnmetError](err); !unmet || !strings.Contains(err.Error(), "after 200ms; saw no new pod with app=a that was Ready") {
		t.Errorf("got %v", err)
	}
}

func TestChurnSaysHowFarItReaches(t *testing.T) {
	arm := newArm(t)
	for churn, want := range map[ChurnPods]bool{{}: false, {Namespace: arm.NS}: false, {Namespace: "other"}: true, {Move: true}: true} {
		if changes := must(churn.Plan(t.Context(), arm.Arm)); len(changes) != 1 || changes[0].ClusterWide != want {
			t.Errorf("%+v plans %+v", churn, changes)
		}
	}
}

func TestMistakesAreFoundAtLoad(t *testing.T) {
	const of = "of: {apiVersion: v1, kind: Node}"
	for text, want := range map[string]string{
		"startWriter: {name: a, " + of + "}":                             `needs "of" and "merge"`,
		"startWriter: {name: a, object: {kind: Node}}":                   "needs apiVersion",
		"startWriter: {name: a, stale: true, object: {kind: Node}}":      "stands in place of",
		"startWriter: {name: a, of: {azure: disks}, merge: {a: 1}}":      "not on ARM",
		"startWriter: {name: a, unless: '1', merge: {a: 1}, " + of + "}": "true or false",
		"churnPods: {selector: ''}":                                      "not a label selector",
		"churnPods: {selector: a, times: -1}":                            "negative",
		"churnPods: {selector: a, until: Done}":                          "not one of",
		"churnPods: {selector: a, until: Created, move: true}":           "needs until to be Scheduled or Ready",
	} {
		if _, err := steptest.Parse(Kinds(), text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
