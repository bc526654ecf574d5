package remedy_test

import (
	"strings"
	"testing"

	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/diagnose/remedy"
)

// failedUpdate leaves a pool of two machines Failed by a change.
func failedUpdate(t *testing.T, pool, change map[string]any) (remedy.Scales, agentpool.Client) {
	c := newFakeCluster(t)
	c.addPool("work", 2, pool)
	c.fault(emulatorapi.Fault{Kind: emulatorapi.FailOperation, Operation: "*/agentPools/write", Count: 1})
	if err := c.pools.Set(t.Context(), "work", change); err == nil {
		t.Fatal("the update did not fail")
	}
	return remedy.Scales{Kube: c.pools.Kube, Azure: c.pools.Azure}, c.pools
}

func TestAFailedScaleIsScaledBack(t *testing.T) {
	scales, pools := failedUpdate(t, nil, map[string]any{"count": 5})
	plan, err := scales.Plan(t.Context())
	if err != nil || len(plan.Repairs) != 1 || plan.Repairs[0] != (remedy.ScaleRepair{Pool: "work", Asked: 5, Has: 2}) {
		t.Fatalf("plan %+v: %v", plan, err)
	}
	stale := remedy.ScalePlan{Repairs: []remedy.ScaleRepair{{Pool: "work", Asked: 5, Has: 1}}}
	if _, err := scales.Apply(t.Context(), stale); err == nil {
		t.Error("a plan that would have removed a machine was applied")
	}
	for _, want := range []int{1, 0} {
		if cleared, err := scales.Apply(t.Context(), plan); err != nil || len(cleared) != want {
			t.Fatalf("cleared %v, want %d: %v", cleared, want, err)
		}
	}
	if pool, err := pools.Get(t.Context(), "work"); err != nil || pool.Failed() || pool.Count != 2 {
		t.Errorf("pool %+v: %v", pool, err)
	}
}

func TestAnotherFailureIsLeftAlone(t *testing.T) {
	type properties = map[string]any
	for why, c := range map[string]struct{ pool, change properties }{
		"not a scale":                   {nil, properties{"nodeLabels": map[string]string{"a": "b"}}},
		"2 machines and a count of 1":   {nil, properties{"count": 1}},
		"would resume that upgrade":     {properties{"orchestratorVersion": "1.33.1"}, properties{"orchestratorVersion": "1.33.2", "count": 3}},
		"scale-down mode is Deallocate": {properties{"scaleDownMode": "Deallocate"}, properties{"count": 3}},
		"type is VirtualMachines":       {properties{"type": "VirtualMachines"}, properties{"count": 3}},
	} {
		scales, _ := failedUpdate(t, c.pool, c.change)
		plan, err := scales.Plan(t.Context())
		if err != nil || len(plan.Repairs) > 0 || !strings.Contains(strings.Join(plan.Skipped, ""), why) {
			t.Errorf("%s: plan %+v: %v", why, plan, err)
		}
	}
}
