package pools

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/testenv/pooltest"
)

func TestSteps(t *testing.T) {
	pooltest.Run(t, Kinds(), map[string]func(*testing.T, pooltest.Lab){
		"the life of a pool": testLife,
		"losing labels":      testLoss,
		"stripping":          testStrip,
		"killing":            testPower,
		"a passing 409":      testBusy,
		"draining":           testDrain,
		"a rolling upgrade":  testRollingUpgrade,
		"a blocked upgrade":  testBlockedUpgrade,
		"stop and start":     testStopAndStart,
		"spot eviction":      testSpot,
	})
}

func changes(t *testing.T, lab pooltest.Lab, want int, text string) {
	t.Helper()
	if changed := lab.Do(text); len(changed) != want {
		t.Fatalf("%s changed %q, want %d things", text, changed, want)
	}
}

func roles(nodes []corev1.Node) string {
	var found []string
	for _, node := range nodes {
		found = append(found, node.Labels["role"])
	}
	return strings.Join(found, ",")
}

func skipLiveNodes(t *testing.T, lab pooltest.Lab) {
	_, err := lab.Emulator.SetProvider(t.Context(), emulatorapi.Provider{PoolUpdates: emulatorapi.NewNodes})
	pooltest.Must(t, err)
}

func testBusy(t *testing.T, lab pooltest.Lab) {
	for _, c := range [][2]string{{"write", "createPool: {name: busy, count: 0}"}, {"write", "scalePool: {name: busy, count: 1}"}, {"delete", "deletePool: {name: busy}"}} {
		_, err := lab.Emulator.AddFault(t.Context(), emulatorapi.Fault{
			Kind: emulatorapi.Fail, Operation: "*/agentPools/" + c[0], Resource: "*/busy", Status: 409, Code: "OperationNotAllowed", Count: 1,
		})
		pooltest.Must(t, err)
		changes(t, lab, 1, c[1])
	}
}

func testLife(t *testing.T, lab pooltest.Lab) {
	changes(t, lab, 1, `createPool: {name: life, count: 1, labels: {role: old}, taints: "a=b:NoSchedule", zones: [2], maxPods: 40, spot: true}`)
	node := lab.Nodes(t, "life")[0]
	if node.Labels[corev1.LabelTopologyZone] != "swedencentral-2" || node.Labels[corev1.LabelInstanceTypeStable] != "Standard_D4s_v5" ||
		node.Labels["kubernetes.azure.com/scalesetpriority"] != "spot" || node.Status.Capacity.Pods().Value() != 40 {
		t.Errorf("the node has %v and %v", node.Labels, node.Status.Capacity)
	}
	if _, err := lab.Try("createPool: {name: life, count: 5}"); err == nil || !strings.Contains(err.Error(), "already has a pool") {
		t.Errorf("creating it again: %v", err)
	}
	changes(t, lab, 1, "updatePool: {name: life, labels: {role: new}}")
	changes(t, lab, 0, "updatePool: {name: life, labels: {role: new}}")
	changes(t, lab, 1, "updatePool: {name: life, taints: []}")
	if got := roles(lab.Nodes(t, "life")); got != "new" {
		t.Errorf("roles after an update: %s", got)
	}
	skipLiveNodes(t, lab)
	changes(t, lab, 1, "updatePool: {name: life, labels: {role: newer}}")
	changes(t, lab, 1, "scalePool: {name: life, count: 2}")
	changes(t, lab, 0, "scalePool: {name: life, count: 2}")
	if got := roles(lab.Nodes(t, "life")); got != "new,newer" {
		t.Errorf("roles after a scale-up: %s", got)
	}
	changes(t, lab, 2, "upgradePool: {name: life}")
	if got := roles(lab.Nodes(t, "life")); got != "newer,newer" {
		t.Errorf("roles after an upgrade: %s", got)
	}
	changes(t, lab, 1, "deletePool: {name: life}")
	changes(t, lab, 0, "deletePool: {name: life}")
	if left := lab.Nodes(t, "life"); len(left) > 0 {
		t.Errorf("%s outlived its pool", left[0].Name)
	}

	changes(t, lab, 1, "createPool: {name: behind, count: 1, kubernetesVersion: 1.33.2}")
	changes(t, lab, 1, "upgradePool: {name: behind, kubernetesVersion: 1.33.3}")
	if got := lab.Nodes(t, "behind")[0].Status.NodeInfo.KubeletVersion; got != "v1.33.3" {
		t.Errorf("the kubelet is at %s", got)
	}
}

func testLoss(t *testing.T, lab pooltest.Lab) {
	changes(t, lab, 0, `loseLabels: {chance: "uksouth=1"}`)
	changes(t, lab, 0, `loseLabels: {pool: loss, instances: 3, below: 3}`)
	changes(t, lab, 1, `loseLabels: {pool: loss, instances: "1, 2, 3", below: 3, chance: "swedencentral=1"}`)
	lab.Do("createPool: {name: loss, count: 4, labels: {role: w}}")
	if got := roles(lab.Nodes(t, "loss")); got != "w,,,w" {
		t.Fatalf("roles: %s", got)
	}
	changes(t, lab, 0, "reimage: {pool: loss, instances: 7}")
	changes(t, lab, 1, "reimage: {pool: loss, instances: 2}")
	changes(t, lab, 1, "repairNodes: {pool: loss}")
	changes(t, lab, 0, "repairNodes: {pool: loss}")
	if got, reimaged := roles(lab.Nodes(t, "loss")), lab.Reimaged(t); got != "w,w,w,w" || !slices.Equal(reimaged, []string{"1", "2"}) {
		t.Errorf("roles %s after reimaging %v", got, reimaged)
	}
}

func testStrip(t *testing.T, lab pooltest.Lab) {
	lab.Do(`createPool: {name: strip, count: 2, labels: {role: w}, taints: "a=b:NoSchedule"}`)
	const strip = "stripNodes: {of: {apiVersion: v1, kind: Node, selector: agentpool=strip}, instances: 1, labels: role, taints: a}"
	if _, err := lab.Try(strip); !kube.Refused(err) {
		t.Errorf("under AKS's webhook: %v", err)
	}
	_, err := lab.Try("stripNodes: {pool: strip, labels: role}")
	for _, node := range lab.Nodes(t, "strip") {
		if !kube.Refused(err) || !strings.Contains(err.Error(), node.Name) {
			t.Errorf("%s was not tried: %v", node.Name, err)
		}
	}
	skipLiveNodes(t, lab)
	lab.Do("updatePool: {name: strip, labels: {}, taints: []}")
	changes(t, lab, 1, strip)
	changes(t, lab, 0, strip)
	if nodes := lab.Nodes(t, "strip"); roles(nodes) != "w," || slices.ContainsFunc(nodes[1].Spec.Taints, func(t corev1.Taint) bool { return t.Key == "a" }) {
		t.Errorf("left %s and %v", roles(nodes), nodes[1].Spec.Taints)
	}
}

func testPower(t *testing.T, lab pooltest.Lab) {
	lab.Do("createPool: {name: power, count: 1}")
	changes(t, lab, 0, "reviveNode: {pool: power}")
	changes(t, lab, 1, "killNode: {pool: power}")
	node := lab.Nodes(t, "power")[0]
	if agentpool.Ready(&node) {
		t.Error("a killed node is Ready")
	}
	changes(t, lab, 0, "killNode: {pool: power}")
	changes(t, lab, 1, "reviveNode: {pool: power}")

	pooltest.Must(t, lab.Kubernetes().CoreV1().Nodes().Delete(t.Context(), node.Name, metav1.DeleteOptions{}))
	changes(t, lab, 1, "reviveNode: {of: {apiVersion: v1, kind: Node, name: "+node.Name+"}}")
	if nodes := lab.Nodes(t, "power"); len(nodes) != 1 || !agentpool.Ready(&nodes[0]) {
		t.Errorf("revived as %v", nodes)
	}
}

func testDrain(t *testing.T, lab pooltest.Lab) {
	lab.Do("createPool: {name: drain, count: 1}")
	lab.Await("a pod is on the node", func() bool {
		_, err := lab.Kubernetes().CoreV1().Pods(lab.NS).Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "lodger"},
			Spec:       corev1.PodSpec{NodeName: lab.Nodes(t, "drain")[0].Name, Containers: []corev1.Container{{Name: "main", Image: "pause"}}},
		}, metav1.CreateOptions{})
		return err == nil
	})
	if changed := lab.Do("drainNodes: {pool: drain, force: true, uncordon: true}"); !slices.Equal(changed, []string{"Pod/lodger"}) {
		t.Errorf("changed %v", changed)
	}
	changes(t, lab, 1, "drainNodes: {pool: drain}")
	changes(t, lab, 0, "drainNodes: {pool: drain}")
}
