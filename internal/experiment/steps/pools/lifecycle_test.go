package pools

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/testenv/pooltest"
)

// deploy runs the Deployment web on a pool, at most one pod to a node, under a budget.
func deploy(t *testing.T, lab pooltest.Lab, pool string, replicas, minAvailable int32) {
	t.Helper()
	labels := map[string]string{"app": "web"}
	selector, meta := &metav1.LabelSelector{MatchLabels: labels}, metav1.ObjectMeta{Name: "web"}
	_, err := lab.Kubernetes().AppsV1().Deployments(lab.NS).Create(t.Context(), &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: selector,
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
			Containers:   []corev1.Container{{Name: "main", Image: "pause"}},
			NodeSelector: map[string]string{"agentpool": pool},
			Tolerations:  []corev1.Toleration{{Key: "kubernetes.azure.com/scalesetpriority", Operator: corev1.TolerationOpExists}},
			Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: selector, TopologyKey: corev1.LabelHostname}},
			}},
		}},
	}}, metav1.CreateOptions{})
	pooltest.Must(t, err)
	budgets := lab.Kubernetes().PolicyV1().PodDisruptionBudgets(lab.NS)
	_, err = budgets.Create(t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector, MinAvailable: new(intstr.FromInt32(minAvailable))},
	}, metav1.CreateOptions{})
	pooltest.Must(t, err)
	lab.Await("the budget counts every pod", func() bool {
		budget, err := budgets.Get(t.Context(), "web", metav1.GetOptions{})
		return err == nil && budget.Status.CurrentHealthy == replicas
	})
}

func pods(t *testing.T, lab pooltest.Lab) *corev1.PodList {
	t.Helper()
	list, err := lab.Kubernetes().CoreV1().Pods(lab.NS).List(t.Context(), metav1.ListOptions{})
	pooltest.Must(t, err)
	return list
}

func serving(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func testRollingUpgrade(t *testing.T, lab pooltest.Lab) {
	lab.Do("createPool: {name: roll, count: 2}")
	deploy(t, lab, "roll", 2, 1)
	before := pods(t, lab)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	events, err := lab.Kubernetes().CoreV1().Pods(lab.NS).Watch(ctx, metav1.ListOptions{ResourceVersion: before.ResourceVersion})
	pooltest.Must(t, err)
	changes(t, lab, 2, "upgradePool: {name: roll}")

	// Follow the pods until both serve again, after one has been evicted from the surge node.
	up := map[string]bool{before.Items[0].Name: true, before.Items[1].Name: true}
	for leftSurge := false; !leftSurge || len(up) < 2; {
		event := <-events.ResultChan()
		pod, is := event.Object.(*corev1.Pod)
		if !is {
			t.Fatalf("the watch ended with %v", event)
		}
		if up[pod.Name] = true; event.Type == watch.Deleted || !serving(pod) {
			delete(up, pod.Name)
		}
		if len(up) == 0 {
			t.Fatalf("no pod served once %s was %s", pod.Name, event.Type)
		}
		leftSurge = leftSurge || event.Type == watch.Deleted && strings.HasSuffix(pod.Spec.NodeName, "000002")
	}
	nodes := lab.Nodes(t, "roll")
	if len(nodes) != 2 || nodes[0].Spec.Unschedulable || nodes[1].Spec.Unschedulable || !slices.Equal(lab.Reimaged(t), []string{"0", "1"}) {
		t.Errorf("left %v, having reimaged %v", nodeNames(nodes), lab.Reimaged(t))
	}
}

func testBlockedUpgrade(t *testing.T, lab pooltest.Lab) {
	lab.Do("createPool: {name: blocked, count: 1}")
	deploy(t, lab, "blocked", 1, 1)
	pod := pods(t, lab).Items[0]
	_, err := lab.Try("upgradePool: {name: blocked}")
	if !slices.Equal(azure.Codes(err), []string{"UpgradeFailed", "PodDrainFailure"}) || !strings.Contains(err.Error(), pod.Name) ||
		!strings.Contains(err.Error(), "disruption budget web") {
		t.Fatalf("the upgrade ended with %v", err)
	}
	pool, err := lab.Pools.Get(t.Context(), "blocked")
	pooltest.Must(t, err)
	if nodes := lab.Nodes(t, "blocked"); !pool.Failed() || pool.Count != 1 || len(nodes) != 1 || nodes[0].Spec.Unschedulable {
		t.Errorf("left the pool %s with a count of %d, and %v", pool.ProvisioningState, pool.Count, nodes)
	}
	if now := pods(t, lab).Items; len(now) != 1 || now[0].UID != pod.UID || !serving(&now[0]) {
		t.Errorf("left the pods %v", now)
	}

	pooltest.Must(t, lab.Kubernetes().PolicyV1().PodDisruptionBudgets(lab.NS).Delete(t.Context(), "web", metav1.DeleteOptions{}))
	pooltest.Must(t, lab.Pools.Set(t.Context(), "blocked", map[string]any{}))
	if got := lab.Reimaged(t); !slices.Equal(got, []string{"0"}) {
		t.Errorf("a PUT that changes nothing should resume the upgrade, and reimaged %v", got)
	}
}

func testStopAndStart(t *testing.T, lab pooltest.Lab) {
	lab.Do("createPool: {name: night, count: 1}")
	deploy(t, lab, "night", 1, 1)
	old := lab.Nodes(t, "night")[0]
	changes(t, lab, 0, "startCluster: {}")
	changes(t, lab, 2, "stopCluster: {}")
	changes(t, lab, 0, "stopCluster: {}")
	if slices.ContainsFunc(pods(t, lab).Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" }) {
		t.Errorf("a pod outlived its machine: %v", pods(t, lab).Items)
	}
	if _, err := lab.Try("scalePool: {name: night, count: 2}"); azure.Code(err) != "OperationNotAllowed" {
		t.Errorf("scaling a stopped cluster: %v", err)
	}
	changes(t, lab, 3, "startCluster: {}")
	if nodes := lab.Nodes(t, "night"); len(nodes) != 1 || nodes[0].Name == old.Name || !agentpool.Ready(&nodes[0]) {
		t.Errorf("started with %v", nodeNames(nodes))
	}
	lab.Await("the pod runs again", func() bool { list := pods(t, lab).Items; return len(list) == 1 && serving(&list[0]) })

	lab.World.Kubelets = nil
	if _, err := lab.Try("stopCluster: {}"); err == nil || len(lab.Nodes(t, "night")) != 1 {
		t.Errorf("stopping a cluster that is not the arm's own: %v", err)
	}
}

func testSpot(t *testing.T, lab pooltest.Lab) {
	lab.Do("createPool: {name: cheap, count: 3, spot: true, minCount: 2, maxCount: 3}")
	deploy(t, lab, "cheap", 1, 1)
	busy := pods(t, lab).Items[0].Spec.NodeName
	if changed := lab.Do("evictSpot: {pool: cheap}"); !slices.Equal(changed, []string{"Node/" + busy}) {
		t.Errorf("evicted %v, and the pod was on %s", changed, busy)
	}
	settled := func(last string) func() bool {
		return func() bool {
			pool, err := lab.Pools.Get(t.Context(), "cheap")
			nodes := lab.Nodes(t, "cheap")
			return err == nil && pool.Count == 2 && len(nodes) == 2 && strings.HasSuffix(nodes[1].Name, last)
		}
	}
	lab.Await("the pool counts two", settled(""))
	changes(t, lab, 1, "evictSpot: {pool: cheap}")
	lab.Await("a new machine keeps the floor", settled("000003"))

	lab.Do("createPool: {name: dear, count: 1}")
	if _, err := lab.Try("evictSpot: {pool: dear}"); err == nil || !strings.Contains(err.Error(), "not a spot pool") {
		t.Errorf("evicting from a regular pool: %v", err)
	}
	lab.World.Kubelets = nil
	if _, err := lab.Try("evictSpot: {pool: cheap}"); err == nil || !strings.Contains(err.Error(), "did not create pool cheap") {
		t.Errorf("evicting from a user's pool: %v", err)
	}
	pooltest.Must(t, lab.Pools.Do(t.Context(), http.MethodDelete, lab.Pools.Path("cheap"), nil))
	if left := lab.Nodes(t, "cheap"); len(left) > 0 {
		t.Errorf("the floor outlived its pool: %v", nodeNames(left))
	}
}
