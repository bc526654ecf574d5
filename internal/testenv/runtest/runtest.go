// Package runtest makes up run records, for the tests and benchmarks of what
// reads them.
package runtest

import (
	"fmt"
	"time"

	"github.com/relapse/relapse/reports"
)

// Regions are those that Night spreads over. The first is the bad one.
var Regions = []string{"swedencentral", "uksouth", "westeurope", "eastus", "westus3", "japaneast"}

// Night is a run of size results, over scenarios in every one of Regions. In
// the first region, every third repetition of the first scenario regresses.
func Night(id string, scenarios, size int) reports.Run {
	run := reports.Run{Format: reports.Format, ID: id, StartedAt: time.Now().UTC().Truncate(time.Second), Meta: map[string]string{}}
	for i := range size {
		region, scenario, repetition := i%len(Regions), i/len(Regions)%scenarios, i/len(Regions)/scenarios
		verdict := reports.Held
		if region == 0 && scenario == 0 && repetition%3 == 0 {
			verdict = reports.Regressed
		}
		run.Results = append(run.Results, Result(fmt.Sprintf("scenario-%02d", scenario), Regions[region], repetition, verdict))
	}
	return run
}

// Result has every field filled, and two arms of 30 events each.
func Result(scenario, region string, repetition int, verdict reports.Verdict) reports.Result {
	r := reports.Result{
		Scenario: scenario, Summary: "A selector that misses its own Machines makes more without end.", Incident: "https://example.com/42",
		Digest: "sha256:0123456789ab", Target: "local", Region: region, Repetition: repetition, Seed: int64(1000 + repetition),
		Params: map[string]string{"tier": "gold"}, Verdict: verdict, Controlled: true, Seconds: 9.4,
		Components: []reports.Component{{Name: "kube-apiserver", Version: "v1.34.3", Real: true}, {Name: "azure", Version: "emulator"}},
		Explore:    "relapse up " + scenario, Rerun: fmt.Sprintf("relapse run %s --seed %d", scenario, 1000+repetition),
		Arms: []reports.Arm{arm(reports.Control, true), arm(reports.Guarded, verdict == reports.Regressed)},
	}
	if verdict != reports.Held {
		r.Reason = "it did not hold"
	}
	return r
}

func arm(name string, breaks bool) reports.Arm {
	a := reports.Arm{Name: name, Seconds: 9, Dir: "arms/" + name, Phases: []reports.Phase{
		{Name: "provision", Seconds: 3}, {Name: "setup", At: 3, Seconds: 1}, {Name: "fault", At: 4, Seconds: 0.5},
		{Name: "watch", At: 4.5, Seconds: 4}, {Name: "clean-up", At: 8.5, Seconds: 0.5},
	}}
	check := reports.Check{Name: "at most one Machine", State: reports.StateHeld, Evaluations: 2, Quantity: "Machines", Series: []reports.Point{{At: 3.5, Value: 1}}}
	a.Events = []reports.Event{{At: 4, Kind: reports.EventFault, Text: "apply MachineSet workers"}}
	if breaks {
		check.State, check.Saw = reports.StateBroken, "2 Machines 0.9s after the fault"
		check.Change = &reports.Change{Object: "MachineSet workers", Before: "kind: MachineSet\nspec:\n  name: workers\n", After: "kind: MachineSet\nspec:\n  name: other\n"}
		for n := 2; n <= 12; n++ {
			check.Series = append(check.Series, reports.Point{At: 4.3 + 0.3*float64(n), Value: n})
		}
		a.Events = append(a.Events, reports.Event{At: 4.9, Kind: reports.EventViolation, Text: check.Saw})
	} else {
		a.Events = append(a.Events, reports.Event{At: 5, Kind: reports.EventRemedy, Text: "patch"}, reports.Event{At: 6, Kind: reports.EventRecovery, Text: check.Name})
	}
	for len(a.Events) < 30 {
		a.Events = append(a.Events, reports.Event{
			At: 3 + 0.17*float64(len(a.Events)), Kind: reports.EventARM,
			Text: "GET /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/relapse/providers/Microsoft.ContainerService/managedClusters/relapse/agentPools/workers 200",
		})
	}
	a.Checks = []reports.Check{check}
	return a
}
