package reports_test

import (
	"fmt"
	"time"

	"github.com/relapse/relapse/reports"
)

// Runs in two regions, as reports.Read would give them, become one record.
func ExampleMerge() {
	night := func(region string, verdict reports.Verdict) reports.Run {
		return reports.Run{
			Format: reports.Format, ID: region, StartedAt: time.Now(),
			Results: []reports.Result{{Scenario: "nodes-pool-canary", Target: "aks", Region: region, Verdict: verdict}},
		}
	}
	record := reports.Merge(night("swedencentral", reports.Regressed), night("uksouth", reports.Held))

	for _, result := range record.Results {
		fmt.Println(result.Region, result.Verdict)
	}
	fmt.Println("exit", record.ExitCode())
	// Unordered output:
	// swedencentral regressed
	// uksouth held
	// exit 1
}
