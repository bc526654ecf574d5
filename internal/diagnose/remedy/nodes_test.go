package remedy_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/diagnose/remedy"
	"github.com/relapse/relapse/internal/experiment/steps/pools"
	"github.com/relapse/relapse/internal/testenv/pooltest"
)

type ward struct {
	pooltest.Lab
	*testing.T
	remedy.Nodes
}

func TestNodes(t *testing.T) {
	tests := map[string]func(*testing.T, pooltest.Lab){}
	for name, test := range map[string]func(*ward){
		"reimages just the affected, past instances 10 and 36": reimagesJustTheAffected,
		"zone 0 is a finding only in a zonal pool":             judgesZoneZero,
		"gives up when a reimage does not help":                givesUp,
		"a budget blocks one node and not the rest":            respectsBudgets,
		"a pod with no controller needs force":                 sparesBarePods,
		"in place, or by reimage where that is refused":        triesInPlace,
		"a NoExecute taint waits for the drain":                drainsBeforeNoExecute,
		"recreates through the pool's own API":                 recreates,
		"a new machine that is no better ends the repair":      givesUpRecreating,
		"looks again before each change":                       looksAgain,
		"cordons are as they were, whatever happens":           putsCordonsBack,
		"leaves the nodes of another cluster alone":            sparesOtherClusters,
		"looks again after waiting for its batch":              looksAgainAfterBatch,
		"skips a pool that has failed":                         skipsFailedPool,
		"refuses to recreate the only system node":             sparesLastSystemNode,
	} {
		tests[name] = func(t *testing.T, lab pooltest.Lab) {
			// Nodes that lag behind their pool are what there is to repair.
			_, err := lab.Emulator.SetProvider(t.Context(), emulatorapi.Provider{PoolUpdates: emulatorapi.NewNodes})
			pooltest.Must(t, err)
			test(&ward{lab, t, remedy.Nodes{Kube: lab.Pools.Kube, Azure: lab.Pools.Azure, ReadyTimeout: 2 * time.Minute, DrainTimeout: 2 * time.Minute}})
		}
	}
	pooltest.Run(t, pools.Kinds(), tests)
}

// sicken makes a pool with a label and a taint, under a loss.
func (w *ward) sicken(pool string, count int, loss string) []corev1.Node {
	w.Pool = pool
	w.Do(fmt.Sprintf("loseLabels: {pool: %s, %s}", pool, loss))
	w.Do(fmt.Sprintf(`createPool: {name: %s, count: %d, labels: {role: workload}, taints: "workload=true:NoSchedule"}`, pool, count))
	return w.nodes()
}

func (w *ward) nodes() []corev1.Node { return w.Lab.Nodes(w.T, w.Pool) }

func (w *ward) plan() remedy.NodePlan {
	w.Helper()
	plan, err := w.Plan(w.Context())
	pooltest.Must(w.T, err)
	return plan
}

// repair expects so many nodes fixed, and an error that holds each complaint, or none.
func (w *ward) repair(fixes int, complaints ...string) {
	w.Helper()
	fixed, err := w.Apply(w.Context(), w.plan())
	if len(fixed) != fixes || (err == nil) != (len(complaints) == 0) {
		w.Fatalf("fixed %v, %v; want %d fixed and %q", fixed, err, fixes, complaints)
	}
	for _, complaint := range complaints {
		if !strings.Contains(err.Error(), complaint) {
			w.Errorf("%q is not in: %v", complaint, err)
		}
	}
}

// expect takes instances as Reimaged lists them, and the places of cordoned Nodes in the pool.
func (w *ward) expect(reimaged string, cordoned ...int) {
	w.Helper()
	if got := strings.Join(w.Reimaged(w.T), ","); got != reimaged {
		w.Errorf("reimaged %q, want %q", got, reimaged)
	}
	for i, node := range w.nodes() {
		if node.Spec.Unschedulable != slices.Contains(cordoned, i) {
			w.Errorf("%s: cordoned is %t", node.Name, node.Spec.Unschedulable)
		}
	}
}

func (w *ward) patch(node corev1.Node, patch string) {
	w.Helper()
	_, err := w.Kubernetes().CoreV1().Nodes().Patch(w.Context(), node.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	if err != nil {
		w.Error(err)
	}
}

// lodge runs a pod with no controller on a node, under a budget that allows no eviction if it is protected.
func (w *ward) lodge(node corev1.Node, protected bool) (stays func() bool) {
	ctx, pods := w.Context(), w.Kubernetes().CoreV1().Pods(w.NS)
	meta := metav1.ObjectMeta{Name: "lodger", Labels: map[string]string{"app": "lodger"}}
	w.Await("the pod is admitted", func() bool {
		spec := corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Name: "main", Image: "pause"}}}
		_, err := pods.Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: spec}, metav1.CreateOptions{})
		return err == nil
	})
	stays = func() bool {
		pod, err := pods.Get(ctx, meta.Name, metav1.GetOptions{})
		return err == nil && pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning
	}
	w.Await("the pod runs", stays)
	if protected {
		budgets := w.Kubernetes().PolicyV1().PodDisruptionBudgets(w.NS)
		_, err := budgets.Create(ctx, &policyv1.PodDisruptionBudget{ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt(1)), Selector: &metav1.LabelSelector{MatchLabels: meta.Labels},
		}}, metav1.CreateOptions{})
		pooltest.Must(w.T, err)
		w.Await("the budget counts the pod", func() bool {
			budget, err := budgets.Get(ctx, meta.Name, metav1.GetOptions{})
			return err == nil && budget.Status.CurrentHealthy == 1
		})
	}
	return stays
}

// on calls act whenever the remedy logs a line that starts with prefix.
func (w *ward) on(prefix string, act func()) {
	w.Logf = func(format string, args ...any) {
		if strings.HasPrefix(fmt.Sprintf(format, args...), prefix) {
			act()
		}
	}
}

func reimagesJustTheAffected(w *ward) {
	nodes := w.sicken("wide", 38, "instances: [9, 10, 16, 36, 37], systemLabels: [kubernetes.azure.com/agentpool, agentpool]")
	if _, labelled := nodes[36].Labels["kubernetes.azure.com/agentpool"]; labelled || !strings.HasSuffix(nodes[36].Name, "vmss000010") {
		w.Fatalf("instance 36 is %s with %v", nodes[36].Name, nodes[36].Labels)
	}
	if got := w.plan().Repairs[1].String(); !strings.HasSuffix(got, "vmss00000a of pool wide lacks label role=workload, taint workload=true:NoSchedule: cordon, drain and reimage it") {
		w.Errorf("planned %q", got)
	}
	w.expect("")

	// A node is out from just before its cordon until it is back.
	var mu sync.Mutex
	out, most := 0, 0
	w.Logf = func(format string, _ ...any) {
		mu.Lock()
		defer mu.Unlock()
		if strings.HasPrefix(format, "cordon") {
			out++
		} else if strings.Contains(format, "is back") {
			out--
		}
		most = max(most, out)
	}
	w.MaxUnavailable = 2
	w.repair(5)
	w.expect("10,16,36,37,9")
	if left := w.plan().Repairs; most != 2 || len(left) > 0 {
		w.Errorf("%d nodes were out at once, and %v is left", most, left)
	}
}

func judgesZoneZero(w *ward) {
	w.Do("createPool: {name: plain, count: 1}")
	w.Do("createPool: {name: zonal, count: 2, zones: [1, 2]}")
	if zone := w.Lab.Nodes(w.T, "plain")[0].Labels[corev1.LabelTopologyZone]; zone != "0" || len(w.plan().Repairs) > 0 {
		w.Fatalf("zone %q, plan %v", zone, w.plan())
	}
	w.patch(w.Lab.Nodes(w.T, "zonal")[1], `{"metadata":{"labels":{"topology.kubernetes.io/zone":"0"}}}`)
	w.InPlace = true
	w.repair(1)
	w.expect("1")
}

func givesUp(w *ward) {
	w.sicken("hopeless", 3, "survivesReimage: true")
	w.repair(0, "a reimage did not help node", "still lacks label role=workload", "2 of 3 nodes not tried")
	w.expect("0")
}

func respectsBudgets(w *ward) {
	nodes := w.sicken("budgeted", 2, "instances: [0, 1]")
	stays := w.lodge(nodes[0], true)
	w.Force, w.DrainTimeout = true, 4*time.Second
	w.repair(1, nodes[0].Name+" is not repaired", "disruption budget")
	w.expect("1")
	if !stays() {
		w.Error("the protected pod was evicted")
	}
}

func sparesBarePods(w *ward) {
	stays := w.lodge(w.sicken("bare", 1, "instances: 0")[0], false)
	w.repair(0, w.NS+"/lodger")
	w.expect("")
	w.Force = true
	w.on("reimage", func() {
		if stays() {
			w.Error("the node was not drained before its reimage")
		}
	})
	w.repair(1)
}

func triesInPlace(w *ward) {
	w.sicken("inplace", 3, "instances: 0")
	// With the pool's label and taint undeclared for a moment, the webhook lets them be stripped.
	w.Do("updatePool: {name: inplace, taints: []}")
	w.Do("stripNodes: {pool: inplace, instances: 1, taints: workload}")
	w.Do(`updatePool: {name: inplace, taints: "workload=true:NoSchedule"}`)
	w.InPlace = true
	w.repair(2) // the webhook admits a taint, and refuses a label
	w.expect("0")
	if left := w.plan().Repairs; len(left) > 0 {
		w.Errorf("left %v", left)
	}
}

func drainsBeforeNoExecute(w *ward) {
	w.Pool = "noexecute"
	w.Do("createPool: {name: noexecute, count: 1}")
	stays := w.lodge(w.nodes()[0], true)
	w.Do(`updatePool: {name: noexecute, taints: "workload=true:NoExecute"}`)
	w.InPlace, w.Force, w.DrainTimeout = true, true, 4*time.Second
	w.repair(0, "disruption budget")
	if !stays() {
		w.Fatal("the taint threw out a protected pod")
	}
	pooltest.Must(w.T, w.Kubernetes().PolicyV1().PodDisruptionBudgets(w.NS).Delete(w.Context(), "lodger", metav1.DeleteOptions{}))
	w.DrainTimeout = 2 * time.Minute
	w.repair(1)
	w.expect("")
}

func recreates(w *ward) {
	before := w.sicken("recreated", 3, "instances: [0, 2]")
	w.Replace, w.MaxUnavailable = remedy.Recreate, 2
	w.repair(2)
	w.expect("")
	if after := w.nodes(); len(after) != 3 || after[0].UID != before[1].UID || len(w.plan().Repairs) > 0 {
		w.Errorf("%d nodes, %s first, and %v left", len(after), after[0].Name, w.plan())
	}
}

func givesUpRecreating(w *ward) {
	w.sicken("cursed", 2, "instances: [0, 1, 2]")
	w.Replace = remedy.Recreate
	w.repair(0, "did not help: the new node", "1 of 2 nodes not tried")
	if size := len(w.nodes()); size != 2 {
		w.Errorf("the pool is left with %d nodes", size)
	}
}

func looksAgain(w *ward) {
	nodes := w.sicken("moving", 2, "instances: [0, 1]")
	plan := w.plan()
	w.Do("reimage: {pool: moving, instances: 0}")
	w.on("cordon", func() { w.Do("updatePool: {name: moving, labels: {}, taints: []}") })
	if fixed, err := w.Apply(w.Context(), plan); len(fixed) > 0 || err != nil {
		w.Errorf("fixed %v, %v; nothing was left to fix on %s", fixed, err, nodes[1].Name)
	}
	w.expect("0")
}

func putsCordonsBack(w *ward) {
	nodes := w.sicken("cordoned", 2, "instances: [0, 1]")
	w.patch(nodes[1], `{"spec":{"unschedulable":true}}`)

	ctx, interrupt := context.WithCancel(w.Context())
	defer interrupt()
	w.on("reimage", interrupt)
	if _, err := w.Apply(ctx, w.plan()); err == nil {
		w.Error("an interrupted repair gave no error")
	}
	w.expect("", 1)

	fault, err := w.Emulator.AddFault(w.Context(), emulatorapi.Fault{Kind: emulatorapi.Fail, Operation: "*/reimage/*", Status: 403, Code: "AuthorizationFailed"})
	pooltest.Must(w.T, err)
	w.MaxUnavailable = 2
	w.repair(0, "AuthorizationFailed")
	w.expect("", 1)

	_, err = w.Emulator.RemoveFault(w.Context(), fault.ID)
	pooltest.Must(w.T, err)
	w.repair(2)
	w.expect("0,1", 1)
}

func sparesOtherClusters(w *ward) {
	w.sicken("foreign", 1, "instances: 0")
	elsewhere := *w.Azure
	elsewhere.NodeResourceGroup = "MC_other_other_uksouth"
	w.Azure = &elsewhere
	if plan := w.plan(); len(plan.Repairs) > 0 || len(plan.Skipped) != 1 {
		w.Errorf("planned %+v", plan)
	}
	w.Pool = "misspelt"
	if _, err := w.Plan(w.Context()); err == nil {
		w.Error("an unknown pool gave a plan")
	}
}

func looksAgainAfterBatch(w *ward) {
	nodes := w.sicken("waiting", 2, "instances: [0, 1]")
	w.lodge(nodes[1], true)
	w.Force, w.MaxUnavailable, w.DrainTimeout = true, 2, 8*time.Second
	// The budget holds the batch up, long after the empty node has been drained.
	uncordon := time.AfterFunc(4*time.Second, func() { w.patch(nodes[0], `{"spec":{"unschedulable":false}}`) })
	defer uncordon.Stop()
	w.repair(0, "uncordoned or replaced", "disruption budget")
	w.expect("")
}

func skipsFailedPool(w *ward) {
	w.sicken("failed", 1, "instances: 0")
	earlier := w.plan()
	_, err := w.Emulator.AddFault(w.Context(), emulatorapi.Fault{Kind: emulatorapi.FailOperation, Operation: "*/agentPools/write", Code: "QuotaExceeded", Count: 1})
	pooltest.Must(w.T, err)
	if err := w.Pools.Set(w.Context(), w.Pool, map[string]any{"count": 2}); err == nil {
		w.Fatal("the scale-up did not fail")
	}
	if plan := w.plan(); len(plan.Repairs) > 0 || !strings.Contains(fmt.Sprint(plan.Skipped), "pool failed is Failed") {
		w.Errorf("planned %+v", plan)
	}
	if _, err := w.Apply(w.Context(), earlier); err == nil {
		w.Error("an earlier plan was carried out")
	}
	w.expect("")
}

func sparesLastSystemNode(w *ward) {
	w.sicken("lonely", 1, "instances: 0")
	pooltest.Must(w.T, w.Pools.Set(w.Context(), w.Pool, map[string]any{"mode": "System"}))
	w.Replace = remedy.Recreate
	w.on("cordon", func() { w.Error("the node was cordoned") })
	w.repair(0, "the only node of system pool lonely")
}
