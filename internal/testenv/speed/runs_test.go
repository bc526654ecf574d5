//go:build linux

package speed

import (
	"slices"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/testenv/planetest"
)

func BenchmarkFiveIncidents(b *testing.B) {
	// Not disks-stale-attach-list: its length is set by a timer of the real cloud provider.
	incidents := []string{"nodes-missing-pool-labels", "capi-set-name-selector", "capi-missing-webhook", "network-scale-drops-subnets", "nodes-cilium-startup-taint"}
	run(b, incidents...) // fills the caches
	var starts []time.Duration
	for range 3 {
		started := time.Now()
		plane := must(planetest.New())
		starts = append(starts, time.Since(started))
		must(0, plane.Close())
	}
	slices.Sort(starts)
	ours := run(b, incidents...)
	ratio(b, "five incidents / one start", ours.wall.Seconds(), starts[1].Seconds(), 20, "s")
}

func BenchmarkThousandNodes(b *testing.B) {
	few := run(b, "nodes-missing-pool-labels", "--set=nodes=100")
	many := run(b, "nodes-missing-pool-labels", "--set=nodes=1000")
	ratio(b, "CPU time, 1,000 nodes / 100", many.cpu.Seconds(), few.cpu.Seconds(), 12, "s")
	ratio(b, "peak memory, 1,000 nodes / 100", many.mebibytes, few.mebibytes, 12, "MiB")
	ratio(b, "peak memory, 1,000 nodes / 1 GiB", many.mebibytes, 1024, 1, "MiB")
}
