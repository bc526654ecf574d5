package remedy_test

import (
	"strings"
	"testing"

	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/diagnose/remedy"
	"github.com/relapse/relapse/internal/testenv/azuretest"
)

// failedUpdate leaves a pool of two machines Failed by a change.
func failedUpdate(t *testing.T, change map[string]any) (remedy.Scales, agentpool.Client) {
	cloud := azuretest.Start(t, 2)
	if _, err := cloud.Control.AddFault(t.Context(), emulatorapi.Fault{Kind: emulatorapi.FailOperation, Operation: "*/agentPools/write", Count: 1}); err != nil {
		t.Fatal(err)
	}
	pools := agentpool.Client{Azure: cloud.Client}
	if err := pools.Set(t.Context(), "system", change); err == nil {
		t.Fatal("the update did not fail")
	}
	return remedy.Scales{Azure: cloud.Client}, pools
}

func TestAFailedScaleIsScaledBack(t *testing.T) {
	scales, pools := failedUpdate(t, map[string]any{"count": 5})
	plan, err := scales.Plan(t.Context())
	if err != nil || len(plan.Repairs) != 1 || plan.Repairs[0] != (remedy.ScaleRepair{Pool: "system", Asked: 5, Has: 2}) {
		t.Fatalf("plan %+v: %v", plan, err)
	}
	stale := remedy.ScalePlan{Repairs: []remedy.ScaleRepair{{Pool: "system", Asked: 5, Has: 1}}}
	if _, err := scales.Apply(t.Context(), stale); err == nil {
		t.Error("a plan that would have removed a machine was applied")
	}
	for _, want := range []int{1, 0} {
		if cleared, err := scales.Apply(t.Context(), plan); err != nil || len(cleared) != want {
			t.Fatalf("cleared %v, want %d: %v", cleared, want, err)
		}
	}
	if pool, err := pools.Get(t.Context(), "system"); err != nil || pool.Failed() || pool.Count != 2 {
		t.Errorf("pool %+v: %v", pool, err)
	}
}

func TestAnotherFailureIsLeftAlone(t *testing.T) {
	scales, _ := failedUpdate(t, map[string]any{"nodeLabels": map[string]string{"a": "b"}})
	plan, err := scales.Plan(t.Context())
	if err != nil || len(plan.Repairs) > 0 || !strings.Contains(strings.Join(plan.Skipped, ""), "not a scale") {
		t.Errorf("plan %+v: %v", plan, err)
	}
}
