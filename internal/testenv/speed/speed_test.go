//go:build linux

package speed

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

var program = flag.String("relapse", "../../../bin/relapse", "the program to measure")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ratio(b *testing.B, name string, ours, baseline, limit float64, unit string) {
	b.Helper()
	fmt.Printf("%-44s %9.2f / %9.2f %-5s = %6.2f  (limit %g)\n", name, ours, baseline, unit, ours/baseline, limit)
	if ours/baseline > limit {
		b.Errorf("%s is past its limit", name)
	}
}

// cost is what one run of relapse took, not counting its child processes.
type cost struct {
	wall, cpu time.Duration
	mebibytes float64
}

// run runs relapse, and demands that every result holds.
func run(b *testing.B, args ...string) (c cost) {
	b.Helper()
	var out bytes.Buffer
	cmd := exec.Command(*program, append([]string{"run", "--out", b.TempDir()}, args...)...)
	cmd.Stdout, cmd.Stderr = &out, &out
	started := time.Now()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			if c.wall = time.Since(started); err != nil || strings.Contains(out.String(), "SKIPPED") {
				b.Fatalf("%v: %v\n%s", args, err, &out)
			}
			return c
		case <-time.After(20 * time.Millisecond):
			// Once the process is reaped, its children's usage is mixed in with its own.
			c.sample(cmd.Process.Pid)
		}
	}
}

func (c *cost) sample(pid int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(string(stat)); len(fields) > 14 {
		c.cpu = time.Duration(must(strconv.Atoi(fields[13]))+must(strconv.Atoi(fields[14]))) * 10 * time.Millisecond
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if _, peak, ok := strings.Cut(string(status), "VmHWM:"); ok {
		c.mebibytes = must(strconv.ParseFloat(strings.Fields(peak)[0], 64)) / 1024
	}
}
