package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/cleanup/journal"
)

var (
	crashEstates = flag.Int("crash.estates", 0, "run the full crash sweep on this many clusters at once")
	crashSeed    = flag.Uint64("crash.seed", 1, "seed of the random moments of the crash sweep")
)

// mishapMain is main, with $MISHAP befalling it at one step of its journal.
func mishapMain() {
	var what string
	var at int64
	_, _ = fmt.Sscan(os.Getenv("MISHAP"), &what, &at) // none is fine
	var steps atomic.Int64
	os.Exit(execute(journal.WithTrace(context.Background(), func(name string) {
		step := steps.Add(1)
		if what == "count" {
			fmt.Fprintln(os.Stderr, "journal step", name)
		}
		if step != at {
			return
		}
		switch what {
		case "kill":
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		case "interrupt":
			_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
			time.Sleep(100 * time.Millisecond) // for the signal to arrive at this step
		case "pause":
			// Until the test closes its standard input.
			_ = os.WriteFile("paused", nil, 0o600)
			_, _ = os.Stdin.Read(make([]byte, 1))
		case "fill":
			// No file may grow past the middle of the journal's next line.
			journals, _ := filepath.Glob(filepath.Join(os.Getenv("RELAPSE_STATE"), "*"))
			if info, err := os.Stat(journals[0]); err == nil {
				limit := uint64(info.Size()) + 10
				_ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: limit})
			}
		}
	})))
}

// crash is one run that is killed, at a step of its journal or after some time.
type crash struct {
	name  string
	args  func(*estate) []string
	step  int
	after time.Duration
	// cleanStep, if set, is where the first clean is killed too.
	cleanStep int
}

// play reports whether the run lived long enough to be killed.
func (c crash) play(e *estate) (struck bool) {
	cmd, printed := e.command(fmt.Sprint("kill ", c.step), c.args(e)...)
	e.must(cmd.Start())
	if c.after > 0 {
		defer time.AfterFunc(c.after, func() { _ = cmd.Process.Kill() }).Stop()
	}
	code, output := e.finish(cmd, printed)
	if code != killed && code != 0 {
		e.Errorf("exit %d:\n%s", code, output)
	}
	if c.cleanStep > 0 {
		e.relapse(fmt.Sprint("kill ", c.cleanStep), "clean")
	}
	// Nobody else has changed anything, so nothing may be reported as left.
	if code, output := e.relapse("", "clean"); code != 0 || strings.Contains(output, "left ") {
		e.Errorf("clean: exit %d:\n%s", code, output)
	}
	e.clean("nothing to clean")
	return code == killed
}

// TestCrashSweep kills a run at every step of its journal, and at 50 seeded
// moments on each target. In every third case the first clean is killed too.
func TestCrashSweep(t *testing.T) {
	if *crashEstates == 0 {
		t.Skip("it takes minutes; run make crash-test")
	}
	sweeps := []struct {
		name    string
		moments int
		args    func(*estate) []string
	}{
		{"existing", 50, func(e *estate) []string { return e.onExisting("cluster.yaml") }},
		{"aks", 35, func(e *estate) []string { return e.onItsCluster("azure.yaml") }},
		{"aks-new-cluster", 15, func(e *estate) []string { return e.onNewCluster("nodes-pool-canary") }},
	}
	random := rand.New(rand.NewPCG(*crashSeed, 0))
	crashes := make(chan crash, 1000)
	first := newEstate(t)
	for _, sweep := range sweeps {
		began := time.Now()
		code, output := first.relapse("count", sweep.args(first)...)
		length, steps := time.Since(began), strings.Count(output, "journal step")
		if first.isAsBefore(); code != 0 || steps == 0 || strings.Contains(output, "left ") {
			t.Fatalf("%s, undisturbed: exit %d:\n%s", sweep.name, code, output)
		}
		t.Logf("%s: %d steps in %s", sweep.name, steps, length.Round(time.Millisecond))
		for i := range steps + sweep.moments {
			c := crash{name: fmt.Sprintf("%s/step-%d", sweep.name, i+1), args: sweep.args, step: i + 1}
			if i >= steps {
				c.name, c.step = fmt.Sprintf("%s/moment-%d", sweep.name, i-steps+1), 0
				// Squared, since most changes come early and the end is mostly a wait.
				share := random.Float64()
				c.after = 1 + time.Duration(share*share*float64(length))
			}
			if i%3 == 0 {
				c.cleanStep = 1 + random.IntN(6)
			}
			crashes <- c
		}
	}
	close(crashes)
	planned := len(crashes)

	// Most of a case is the wait for a namespace to go, so estates share a core well.
	var struck atomic.Int64
	var all sync.WaitGroup
	for i := range *crashEstates {
		e := first
		if i > 0 {
			e = newEstate(t)
		}
		all.Go(func() {
			for c := range crashes {
				if t.Failed() {
					return // what one case leaves would fail the rest
				}
				e.run(c.name, func(e *estate) {
					if c.play(e) {
						struck.Add(1)
					} else if c.step > 0 {
						e.Error("the run ended before that step")
					}
				})
			}
		})
	}
	all.Wait()
	t.Logf("killed %d of %d runs; the others had ended by their moment", struck.Load(), planned)
}
