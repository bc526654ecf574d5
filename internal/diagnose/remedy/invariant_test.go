package remedy_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/cleanup/journal"
	"github.com/relapse/relapse/internal/diagnose/remedy"
)

var repairCases = flag.Int("repair-cases", 64, "how many seeds TestRepairKeepsItsInvariant tries")

// poolKinds are the properties of each kind of pool, and what a repair says when it skips one.
var poolKinds = map[string]struct {
	properties map[string]any
	skipped    string
}{
	"user":       {},
	"system":     {properties: map[string]any{"mode": "System"}},
	"autoscaled": {map[string]any{"enableAutoScaling": true, "minCount": 1, "maxCount": 5}, "is autoscaled"},
	"deallocate": {map[string]any{"scaleDownMode": "Deallocate"}, "scale-down mode is Deallocate"},
	"spot":       {map[string]any{"scaleSetPriority": "Spot", "scaleSetEvictionPolicy": "Deallocate"}, "eviction policy is Deallocate"},
	"vms":        {map[string]any{"type": "VirtualMachines"}, "type is VirtualMachines"},
}

// A repair must get past the first four, and may give up on the rest.
var armFaults = []emulatorapi.Fault{
	{Kind: emulatorapi.Fail, Operation: "*/agentPools/write", Status: 409, Code: "OperationNotAllowed", Count: 2},
	{Kind: emulatorapi.Fail, Operation: "*/action", Status: 409, Code: "OperationNotAllowed", Count: 1},
	{Kind: emulatorapi.Fail, Operation: "*/agentPools/write", Status: 412, Code: "PreconditionFailed", Count: 1},
	{Kind: emulatorapi.SlowOperation, Operation: "*/action", Duration: emulatorapi.Duration(300 * time.Millisecond)},
	{Kind: emulatorapi.FailOperation, Operation: "*/action", Count: 1},
	{Kind: emulatorapi.FailOperation, Operation: "*/agentPools/write", Code: "QuotaExceeded"},
	{Kind: emulatorapi.Fail, Operation: "*/agentPools/write", Status: 403, Code: "AuthorizationFailed"},
}

type repairCase struct {
	Kind                  string
	Count, MaxUnavailable int
	Replace               remedy.Replacement
	InPlace, OneIsDown    bool
	Fault                 int
	// StoppedBy is "", "interrupt" or "kill". It comes Delay requests after the Write-th write to ARM begins.
	StoppedBy    string
	Write, Delay int
}

func drawRepairCase(seed int) repairCase {
	r := rand.New(rand.NewPCG(uint64(seed), 0))
	kinds := []string{"user", "user", "user", "user", "system", "system", "autoscaled", "deallocate", "spot", "vms"}
	return repairCase{
		Kind: kinds[seed%len(kinds)], Count: 2 + r.IntN(2), MaxUnavailable: 1 + r.IntN(2),
		Replace: []remedy.Replacement{remedy.Recreate, remedy.Recreate, remedy.Recreate, remedy.Reimage}[r.IntN(4)],
		InPlace: r.IntN(2) == 0, OneIsDown: r.IntN(5) == 0, Fault: r.IntN(len(armFaults)+2) - 2,
		StoppedBy: []string{"", "interrupt", "kill"}[r.IntN(3)], Write: 1 + r.IntN(3), Delay: r.IntN(8),
	}
}

// TestRepairKeepsItsInvariant holds the promises of docs/repair.md over pool kinds, ARM faults and kill points.
func TestRepairKeepsItsInvariant(t *testing.T) {
	t.Setenv("RELAPSE_STATE", t.TempDir())
	// The cases mostly wait for the emulator, so more run at once than t.Parallel would allow.
	var cases errgroup.Group
	cases.SetLimit(16)
	for seed := range *repairCases {
		cases.Go(func() error {
			t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
				trial := &repairTrial{repairCase: drawRepairCase(seed), fakeCluster: newFakeCluster(t), run: fmt.Sprint("run", seed)}
				t.Logf("%+v", trial.repairCase)
				trial.play()
			})
			return nil
		})
	}
	_ = cases.Wait() // each case reports for itself
}

type repairTrial struct {
	repairCase
	*fakeCluster
	run string

	interrupt   func()
	stop        sync.Once
	dead        atomic.Bool
	writes, age atomic.Int32
}

const ownPrefix = "aks-work-"

func (r *repairTrial) play() {
	r.makeDriftedPool()
	var faultID string
	if r.Fault >= 0 {
		faultID = r.fault(armFaults[r.Fault])
	}
	fixed, skipped, err := r.repair()
	r.checkOutcome(fixed, skipped, err)

	if faultID != "" {
		_, err = r.control.RemoveFault(r.t.Context(), faultID)
		r.must(err)
	}
	left := r.run
	if r.dead.Load() {
		left = "killed" + r.run
	}
	_, err = journal.Cleaner{Azure: r.settings, Report: func(string) {}}.Clean(r.t.Context(), left)
	r.must(err)
	pool, err := r.pools.Get(r.t.Context(), "work")
	r.must(err)
	machines, err := r.pools.Machines(r.t.Context(), "work")
	r.must(err)
	if r.Kind != "vms" && (pool.Count != r.Count || len(machines) != r.Count) {
		r.t.Errorf("after clean the pool has a count of %d and %d machines", pool.Count, len(machines))
	}
}

// makeDriftedPool makes a pool whose Nodes lack its label, and two Nodes that only look like its own.
func (r *repairTrial) makeDriftedPool() {
	r.addPool("work", r.Count, poolKinds[r.Kind].properties)
	r.must(r.pools.Set(r.t.Context(), "work", map[string]any{"nodeLabels": map[string]string{"role": "web"}}))
	group := "azure://" + r.pools.Azure.GroupID(r.pools.Azure.NodeResourceGroup) + "/providers/Microsoft.Compute/"
	for name, id := range map[string]string{
		"aks-nap-b5r8n": "virtualMachines/aks-nap-b5r8n",
		"stranger":      "virtualMachineScaleSets/aks-work-99999999-vmss/virtualMachines/0",
	} {
		node := r.nodes()[0]
		node.Name, node.Labels, node.Spec.ProviderID = name, map[string]string{"agentpool": "work"}, group+id
		r.must(r.client.Tracker().Add(&node))
	}
	if own := r.own(); r.OneIsDown && len(own) > 0 {
		own[0].Labels["role"], own[0].Status.Conditions[0].Status = "web", corev1.ConditionFalse
		r.must(r.client.Tracker().Update(nodesResource, &own[0], ""))
	}
	// As AKS's node webhook does.
	r.client.PrependReactor("update", "nodes", func(action clienttesting.Action) (bool, runtime.Object, error) {
		name := action.(clienttesting.UpdateAction).GetObject().(*corev1.Node).Name
		return strings.HasPrefix(name, ownPrefix), nil, apierrors.NewBadRequest("refused")
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.slowBoot, r.onChange = true, r.checkChange
}

func (r *repairTrial) own() []corev1.Node {
	return slices.DeleteFunc(r.nodes(), func(n corev1.Node) bool { return !strings.HasPrefix(n.Name, ownPrefix) })
}

func (r *repairTrial) mustSkip() string {
	if r.Kind == "autoscaled" && r.Replace == remedy.Reimage {
		return ""
	}
	return poolKinds[r.Kind].skipped
}

// checkChange runs after each change to a Node.
func (r *repairTrial) checkChange(name string) {
	if !strings.HasPrefix(name, ownPrefix) || r.mustSkip() != "" {
		r.t.Errorf("node %s was touched", name)
	}
	serving := slices.DeleteFunc(r.own(), func(n corev1.Node) bool { return n.Spec.Unschedulable || !agentpool.Ready(&n) })
	if out := r.Count - len(serving); out > r.MaxUnavailable {
		r.t.Errorf("%d nodes are out of service after a change to %s", out, name)
	}
}

func (r *repairTrial) repair() (fixed, skipped []string, err error) {
	ctx, interrupt := context.WithCancel(r.t.Context())
	defer interrupt()
	r.interrupt = interrupt
	az := r.pools.Azure.With(r)
	undo := journal.New(ctx, r.run)
	var mu sync.Mutex
	nodes := remedy.Nodes{
		Kube: r.pools.Kube, Azure: az, Pool: "work", InPlace: r.InPlace, Replace: r.Replace, MaxUnavailable: r.MaxUnavailable,
		Journal: undo.Scope(journal.Site{Azure: az}).Capacity, ReadyTimeout: 30 * time.Second,
		Skip: func(why string) {
			mu.Lock()
			defer mu.Unlock()
			skipped = append(skipped, why)
		},
	}
	plan, err := nodes.Plan(ctx)
	r.must(err)
	fixed, err = nodes.Apply(ctx, plan)
	return fixed, append(skipped, plan.Skipped...), errors.Join(err, undo.Close(r.t.Context()))
}

// Do stops the repair at its kill point. A killed repair reaches ARM no more, and
// a copy of its journal as it then was stands for the file that it would have left.
func (r *repairTrial) Do(req *policy.Request) (*http.Response, error) {
	if req.Raw().Method != http.MethodGet {
		r.writes.Add(1)
	}
	if r.StoppedBy != "" && int(r.writes.Load()) >= r.Write && int(r.age.Add(1)) > r.Delay {
		r.stop.Do(func() {
			if r.StoppedBy == "kill" {
				r.copyJournal()
				r.dead.Store(true)
			}
			r.interrupt()
		})
	}
	if r.dead.Load() {
		return nil, errors.New("killed")
	}
	return req.Next()
}

func (r *repairTrial) copyJournal() {
	dir := os.Getenv("RELAPSE_STATE")
	paths, _ := filepath.Glob(filepath.Join(dir, r.run+"-*"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err = errors.Join(err, os.WriteFile(filepath.Join(dir, "killed"+filepath.Base(path)), data, 0o600)); err != nil {
			r.t.Error(err)
		}
	}
}

func (r *repairTrial) checkOutcome(fixed, skipped []string, err error) {
	own := r.own()
	matching := slices.DeleteFunc(slices.Clone(own), func(n corev1.Node) bool { return n.Labels["role"] != "web" || !agentpool.Ready(&n) })
	stillDrifts := func(n corev1.Node) bool { return slices.Contains(fixed, n.Name) && n.Labels["role"] != "web" }
	if len(fixed) > len(matching) || slices.ContainsFunc(own, stillDrifts) {
		r.t.Errorf("%v are called done, and %d nodes are Ready and match", fixed, len(matching))
	}
	want := r.Count
	if r.OneIsDown {
		want--
	}
	switch why := r.mustSkip(); {
	case why != "":
		if err != nil || len(fixed) > 0 || r.writes.Load() > 0 || !strings.Contains(strings.Join(skipped, "\n"), why) {
			r.t.Errorf("fixed %v, skipped %q, %v; want only a skip with %q", fixed, skipped, err, why)
		}
	case r.OneIsDown && r.MaxUnavailable == 1:
		if err == nil || !strings.Contains(err.Error(), "at most 1 may be unavailable") {
			r.t.Errorf("fixed %v, %v; want a refusal", fixed, err)
		}
	case err == nil, r.StoppedBy == "" && r.Fault < 4:
		if err != nil || len(fixed) != want {
			r.t.Errorf("fixed %v, %v; want all %d", fixed, err, want)
		}
	case r.StoppedBy == "interrupt" && r.Fault < 5 && len(own) != r.Count:
		r.t.Errorf("an interrupt left %d nodes: %v", len(own), err)
	}
}
