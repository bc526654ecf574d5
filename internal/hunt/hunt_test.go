package hunt_test

import (
	"context"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/experiment/harness"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/steps"
	"github.com/relapse/relapse/internal/hunt"
	"github.com/relapse/relapse/internal/hunt/report"
	"github.com/relapse/relapse/internal/hunt/workloads"
	"github.com/relapse/relapse/internal/results/outdir"
	"github.com/relapse/relapse/reports"
)

var (
	long    = flag.Bool("hunt.long", false, "run the hunts that take minutes each")
	planes  = flag.String("hunt.parallel", "4", "the --parallel of each hunt")
	keepOut = flag.String("hunt.out", "", "keep each hunt's files below this folder")
)

func library() scenario.Library {
	return scenario.Library{Catalog: workloads.Files(), Kinds: steps.Builtin()}
}

// search hunts until it has a finding for each of wanted, if any, and returns the record and its folder.
func search(t *testing.T, workload string, wanted []func(report.Finding) bool, flags ...string) (report.Hunt, string) {
	t.Helper()
	out := t.TempDir()
	if *keepOut != "" {
		out = filepath.Join(*keepOut, t.Name())
	}
	settings, set := hunt.Defaults()
	if err := set.Parse(append([]string{"--out", out, "--parallel", *planes}, flags...)); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	missing := slices.Clone(wanted)
	settings.Status = func(text string) { t.Log(text) }
	settings.Found = func(f report.Finding) {
		if missing = slices.DeleteFunc(missing, func(is func(report.Finding) bool) bool { return is(f) }); len(wanted) > 0 && len(missing) == 0 {
			stop()
		}
	}
	h, err := hunt.Prepare(settings, library(), workload)
	if err != nil {
		t.Fatal(err)
	}
	record, err := h.Run(ctx, outdir.ThisProcess())
	if err != nil {
		t.Fatal(err)
	}
	t.Log("\n" + record.Text(out))
	for _, f := range record.Findings {
		t.Logf("%s: found at plan %d after %.0fs, and confirmed after %.0fs", f.Name, f.PlansTried, f.FoundAfter, f.ConfirmedAfter)
	}
	if len(missing) > 0 || len(record.Errors) > 0 {
		t.Fatalf("%d bugs were not found; errors: %q", len(missing), record.Errors)
	}
	return record, out
}

// replay plays a finding as relapse run does.
func replay(t *testing.T, file string, flags ...string) reports.Result {
	t.Helper()
	settings, work, err := harness.FromFlags(library(), append(flags, "--out", t.TempDir()), []string{file})
	if err != nil {
		t.Fatal(err)
	}
	h := harness.New(settings, work)
	defer h.Close(t.Context())
	if err := h.Open(t.Context()); err != nil {
		t.Fatal(err)
	}
	return h.Run(t.Context(), work.Jobs[0])
}

func buildWidgets(t *testing.T) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "widgets")
	if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "../testenv/widgets").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return "program=" + program
}

func saying(words ...string) func(report.Finding) bool {
	return func(f report.Finding) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(f.Summary, word) })
	}
}

func TestAFindingOutlivesAnInterruptAndHoldsOnceTheBugIsFixed(t *testing.T) {
	record, out := search(t, "testdata/widgets/short.yaml", []func(report.Finding) bool{saying("loses the reply", "create of configmaps")},
		"--set", buildWidgets(t), "--set", "bug=repeats-create", "--parallel", "1")
	var saved report.Hunt
	if data, err := os.ReadFile(filepath.Join(out, report.FileName)); err != nil || json.Unmarshal(data, &saved) != nil || len(saved.Findings) != 1 || record.ExitCode() != 130 {
		t.Fatalf("exit %d, and hunt.json has %+v (%v)", record.ExitCode(), saved.Findings, err)
	}
	if result := replay(t, filepath.Join(out, saved.Findings[0].Scenario), "--set", "bug=none"); result.Verdict != reports.Held {
		t.Errorf("with the bug fixed: %s", result.Text(false))
	}
}

func TestPlanted(t *testing.T) {
	if !*long {
		t.Skip("make hunt-planted runs it")
	}
	program := buildWidgets(t)
	for _, c := range []struct{ bug, workload, shows string }{
		{"trusts-cache", "short", "watch of configmaps lags"},
		{"ignores-tombstones", "whole", "watch of configmaps expires"},
		{"repeats-create", "short", "loses the reply"},
		{"assumes-all-or-none", "short", "Secret demo is missing"},
		{"drops-error", "whole", "is answered 500"},
		{"repeats-slow-create", "short", "waits for the reply"},
		{"writes-in-background", "whole", "is kept from making"},
		{"watches-once", "short", "cannot reach the API server"},
		{"skips-first-list", "short", "where a fault-free run has"},
		{"rotates-at-start", "short", "once restarted it changes data.password"},
		{"panics-at-start", "short", ". restart widgets"},
		{"counts-reconciles", "short", "never stops"},
	} {
		t.Run(c.bug, func(t *testing.T) {
			record, out := search(t, "testdata/widgets/"+c.workload+".yaml", []func(report.Finding) bool{saying(c.shows)}, "--set", program, "--set", "bug="+c.bug, "--budget", "20m")
			for _, f := range record.Findings {
				if result := replay(t, filepath.Join(out, f.Scenario), "--set", "bug=none"); result.Verdict == reports.Regressed || result.Verdict == reports.Error {
					t.Errorf("with the bug fixed: %s", result.Text(false))
				}
			}
		})
	}
	t.Run("none", func(t *testing.T) {
		record, _ := search(t, "testdata/widgets/whole.yaml", nil, "--set", program, "--budget", "1h")
		if record.ExitCode() != 0 || len(record.Flaky) > 0 || record.Plans.Tried != record.Plans.Total {
			t.Errorf("exit %d in the correct operator", record.ExitCode())
		}
	})
}

func TestRecord(t *testing.T) {
	if !*long {
		t.Skip("make hunt-record runs it")
	}
	secondPod := saying("watch of jobs.batch lags", "2 creates of pods")
	for _, c := range []struct {
		name, workload, version string
		bugs                    []func(report.Finding) bool
	}{
		{"k130103", "hunt-job", "1.32.3", []func(report.Finding) bool{secondPod}},
		{"k136918", "hunt-cronjob", "1.34.3", []func(report.Finding) bool{saying("create of jobs.batch", "status.active")}},
		{"capi13812-capi13737", "hunt-machineset", "1.34.3", []func(report.Finding) bool{
			saying("there are 2 stubmachines"), saying("watch of machines.cluster.x-k8s.io lags", "creates of machines"),
		}},
		{"fixed-k130103", "hunt-job", "1.34.3", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			record, _ := search(t, c.workload, c.bugs, "--kubernetes-version", c.version)
			if c.bugs != nil && record.Seconds > (10*time.Minute).Seconds() {
				t.Errorf("it took %.0fs, and the limit is 10 minutes", record.Seconds)
			}
			if c.bugs == nil && (slices.ContainsFunc(record.Findings, secondPod) || record.Plans.Tried == record.Plans.NotReached) {
				t.Error("the bug is reported where it is fixed, or nothing was tried")
			}
		})
	}
}

func TestShippedWorkloadsLoadAndHintAtNoFault(t *testing.T) {
	for _, name := range library().Names() {
		settings, _ := hunt.Defaults()
		if _, err := hunt.Prepare(settings, library(), name); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		text, err := os.ReadFile(filepath.Join("workloads", name, scenario.FileName))
		for _, hint := range []string{"APIFault", "Controller:", "expect:", "keep:", "fault:"} {
			if err != nil || strings.Contains(string(text), hint) {
				t.Errorf("%s has %s (%v)", name, hint, err)
			}
		}
	}
}
