//go:build linux

package speed

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/relapse/relapse/internal/hunt/plan"
	"github.com/relapse/relapse/internal/hunt/report"
	"github.com/relapse/relapse/internal/testenv/hunttest"
)

// BenchmarkHuntPlan tries every plan of a correct operator.
func BenchmarkHuntPlan(b *testing.B) {
	widgets, out := filepath.Join(b.TempDir(), "widgets"), b.TempDir()
	for _, command := range [][]string{
		{"go", "build", "-o", widgets, "../widgets"},
		{*program, "hunt", "../../hunt/testdata/widgets/short.yaml", "--set", "program=" + widgets, "--parallel", "1", "--out", out},
	} {
		if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, output)
		}
	}
	var record report.Hunt
	must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(out, report.FileName))), &record))
	ratio(b, "a plan without a long hold / a fault-free run", record.PlanSeconds, record.ReferenceSeconds, 2, "s")
}

// BenchmarkHuntMemory learns from made-up traces, derives their plans and judges one more run.
func BenchmarkHuntMemory(b *testing.B) {
	measure := func(children int) (live, allocated float64) {
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		model, w := hunttest.Learn(1, children), hunttest.New(1)
		plans := plan.Derive(model, 1)
		w.Fleet(children)
		run := w.EndStage()
		if symptoms := model.Judge(run); len(symptoms) > 0 || len(plans) == 0 {
			b.Fatalf("%d plans, and the symptoms %+v", len(plans), symptoms)
		}
		runtime.GC()
		runtime.ReadMemStats(&after)
		runtime.KeepAlive([]any{model, plans, run})
		return float64(after.HeapAlloc-before.HeapAlloc) / (1 << 20), float64(after.TotalAlloc-before.TotalAlloc) / (1 << 20)
	}
	fewLive, fewAllocated := measure(100)
	manyLive, manyAllocated := measure(1000)
	ratio(b, "live heap, 4,000 writes / 400", manyLive, fewLive, 12, "MiB")
	ratio(b, "all allocations, 4,000 writes / 400", manyAllocated, fewAllocated, 12, "MiB")
}
