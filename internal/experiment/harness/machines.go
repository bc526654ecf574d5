package harness

import (
	"slices"

	"github.com/relapse/relapse/internal/target/shared"
	"github.com/relapse/relapse/internal/target/world"
)

// poolSizer is a step that sets the size of a pool, or removes it. apart is true for
// a pool of spot machines or of its own size, which counts against other quotas.
type poolSizer interface {
	PoolSize() (pool string, count int, apart bool)
}

// poolMachines returns, by scenario, the most machines that its steps ask for at once.
// What a command or a raw request creates is not counted.
func (h *Harness) poolMachines() map[string]int {
	peaks := map[string]int{}
	for _, job := range h.FirstJobs() {
		if slices.ContainsFunc(job.Scenario.Needs, func(need world.Need) bool { return shared.Lacks("aks", need) != "" }) {
			continue
		}
		script, err := job.Scenario.Preview(job.Set)
		if err != nil {
			continue // its arm reports that
		}
		counts, others := map[string]int{}, map[string]bool{}
		for _, s := range slices.Concat(script.Setup, script.Guard, script.Fault, script.Remedy, script.Exercise) {
			action, _ := s.Build()
			sizer, sizes := action.(poolSizer)
			if !sizes || len(s.MayFail) > 0 { // such a step may pass the quota on purpose
				continue
			}
			pool, count, apart := sizer.PoolSize()
			if pool == "system" {
				count = max(count-1, 0) // the cluster comes with one
			}
			if others[pool] = others[pool] || apart; !others[pool] {
				counts[pool] = count
			}
			total := 0
			for _, count := range counts {
				total += count
			}
			peaks[job.Scenario.Name] = max(peaks[job.Scenario.Name], total)
		}
	}
	return peaks
}
