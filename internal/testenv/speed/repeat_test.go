//go:build linux

package speed

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"github.com/relapse/relapse/scenarios"
)

// footprint is this process's, around a run.
type footprint struct {
	peakHeap                              float64 // MiB that a collection leaves
	goroutines, open, children, temporary int
}

func repeat(b *testing.B, times int, temp string) (f footprint) {
	b.Setenv("RELAPSE_REPEAT", fmt.Sprint(times))
	done, sampled := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(sampled)
		for sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}; ; {
			metrics.Read(sample)
			f.peakHeap = max(f.peakHeap, float64(sample[0].Value.Uint64())/(1<<20))
			select {
			case <-done:
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	}()
	record := must(scenarios.Run(b.Context(), nil, "nodes-pool-canary"))
	close(done)
	<-sampled
	if record.ExitCode() != 0 || len(record.Results) != times {
		b.Fatal(record.Summary(false))
	}
	time.Sleep(3 * time.Second) // what has been told to stop may take a moment
	f.goroutines, f.open = runtime.NumGoroutine(), len(must(os.ReadDir("/proc/self/fd")))
	for _, list := range must(filepath.Glob("/proc/self/task/*/children")) {
		pids, _ := os.ReadFile(list) // a thread may have ended since
		f.children += len(strings.Fields(string(pids)))
	}
	must(0, filepath.WalkDir(temp, func(_ string, _ fs.DirEntry, err error) error {
		f.temporary++
		return err
	}))
	return f
}

// BenchmarkRepeat runs in this process, where goroutines can be counted.
func BenchmarkRepeat(b *testing.B) {
	temp := b.TempDir()
	b.Setenv("RELAPSE_OUT", b.TempDir())
	b.Setenv("TMPDIR", temp)
	few, many := repeat(b, 10, temp), repeat(b, 100, temp)
	ratio(b, "peak live heap, 100 repetitions / 10", many.peakHeap, few.peakHeap, 1.5, "MiB")
	fmt.Printf("after 10: %+v\nafter 100 more: %+v\n", few, many)
	if many.goroutines > few.goroutines || many.open > few.open || many.children > few.children || many.temporary > few.temporary {
		must(0, pprof.Lookup("goroutine").WriteTo(os.Stdout, 1))
		b.Error("something has leaked")
	}
}
