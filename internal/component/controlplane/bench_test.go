package controlplane_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/component/controlplane"
	"github.com/relapse/relapse/internal/testenv/planetest"
)

// BenchmarkStart reports CPU time as well, which is what parallel arms compete for.
func BenchmarkStart(b *testing.B) {
	bin := must(planetest.Bin(b.Context()))
	before := cpuTime()
	for b.Loop() {
		if err := must(controlplane.Start(b.Context(), controlplane.Options{Bin: bin})).Close(); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric((cpuTime()-before).Seconds()/float64(b.N), "cpu-s/op")
}

func cpuTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage)
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}
