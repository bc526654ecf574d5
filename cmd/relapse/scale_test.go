//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/testenv/runtest"
	"github.com/relapse/relapse/reports"
)

type cost struct {
	wall, cpu time.Duration
	peakMiB   int64
}

// BenchmarkTenTimesTheResults runs gate and report as processes, on runs of 200
// results each, and again on the one file that those were merged into.
func BenchmarkTenTimesTheResults(b *testing.B) {
	const perRun = 200
	dir := b.TempDir()
	policy := filepath.Join(dir, "gate.yaml")
	if err := os.WriteFile(policy, []byte("{apiVersion: relapse/v1, kind: Gate, maxAge: 48h, require: [{scenarios: ['*'], regions: ['*'], maxFailureRate: 0.05}]}"), 0o600); err != nil {
		b.Fatal(err)
	}
	names := []string{"report, many files", "gate, many files", "report, one file", "gate, one file"}
	var costs [2][]cost
	var pageKiB, recordMiB [2]int64
	for i, size := range []int{2000, 20000} {
		in := func(name string) string { return filepath.Join(dir, fmt.Sprint(size), name) }
		for night := range size / perRun {
			if err := reports.Write(in(fmt.Sprint("runs/", night)), runtest.Night(fmt.Sprint(night), 30, perRun)); err != nil {
				b.Fatal(err)
			}
		}
		costs[i] = []cost{
			measure(b, 0, "report", in("runs"), "--out", in("merged")),
			measure(b, 1, "gate", "--policy", policy, in("runs")),
			measure(b, 0, "report", in("merged"), "--out", in("again")),
			measure(b, 1, "gate", "--policy", policy, in("merged")),
		}
		pageKiB[i], recordMiB[i] = sizeOf(b, in("again/report.html"))>>10, sizeOf(b, in("again/run.json"))>>20
	}
	fmt.Printf("%-20s %9s %9s %7s %10s %9s\n", "", "2,000", "20,000", "ratio", "CPU ratio", "peak MiB")
	for i, name := range names {
		small, large := costs[0][i], costs[1][i]
		fmt.Printf("%-20s %8.2fs %8.2fs %7.1f %10.1f %9d\n", name, small.wall.Seconds(), large.wall.Seconds(),
			float64(large.wall)/float64(small.wall), float64(large.cpu)/float64(small.cpu), large.peakMiB)
	}
	fmt.Printf("%-20s %9d %9d\n%-20s %9d %9d\n", "run.json, MiB", recordMiB[0], recordMiB[1], "report.html, KiB", pageKiB[0], pageKiB[1])
	b.ReportMetric(0, "ns/op")
}

// measure gives the best times of three tries, and the worst memory.
func measure(b *testing.B, wantCode int, args ...string) cost {
	b.Helper()
	c := cost{wall: time.Hour, cpu: time.Hour}
	for range 3 {
		cmd, start := exec.Command("relapse", args...), time.Now()
		if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != wantCode {
			b.Fatalf("relapse %v: %v\n%s", args, err, out)
		}
		peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
		if runtime.GOOS == "darwin" { // it counts bytes, and Linux KiB
			peak >>= 10
		}
		c = cost{min(c.wall, time.Since(start)), min(c.cpu, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()), max(c.peakMiB, peak)}
	}
	return c
}

func sizeOf(b *testing.B, path string) int64 {
	b.Helper()
	info, err := os.Stat(path)
	if err != nil {
		b.Fatal(err)
	}
	return info.Size()
}
