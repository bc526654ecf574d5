package audit_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/relapse/relapse/internal/diagnose/audit"
)

// TestAgainstUp drives the built program as a user would, in the world that each incident leaves.
func TestAgainstUp(t *testing.T) {
	if *program == "" {
		t.Skip("takes minutes; see make test-check-up")
	}
	for _, c := range []struct {
		scenario string
		// before and after are the rules with errors, on either side of the repair.
		before, after []audit.Rule
	}{
		{"", nil, nil},
		{"nodes-missing-pool-labels", []audit.Rule{audit.PoolNodeDrift}, nil},
		{"disks-stale-attach-list", []audit.Rule{audit.OrphanDisk}, nil},
		{"capi-set-name-selector", []audit.Rule{audit.CAPISelector}, nil},
		{"capi-missing-webhook", []audit.Rule{audit.CAPISelector, audit.CAPIWebhookMissing}, []audit.Rule{audit.CAPIWebhookMissing}},
		{"network-scale-drops-subnets", []audit.Rule{audit.SubnetDropped}, nil},
		{"nodes-cilium-startup-taint", []audit.Rule{audit.StartupTaint}, []audit.Rule{audit.StartupTaint}},
		{"nodes-bootstrap-tolerations", []audit.Rule{audit.BootstrapToleration}, []audit.Rule{audit.BootstrapToleration}},
	} {
		name := c.scenario
		if name == "" {
			name = "healthy"
		}
		t.Run(name, func(t *testing.T) {
			shell := up(t, c.scenario)
			shell.wantErrors(t, c.before)
			if c.scenario == "" {
				shell.run(t, 0, "check", "--strict")
			}

			repairable := !slices.Equal(c.before, c.after)
			if plan := shell.run(t, 0, "repair"); strings.Contains(plan, "PLAN") != repairable {
				t.Errorf("the plan is:\n%s", plan)
			}
			shell.wantErrors(t, c.before)
			t.Log(shell.run(t, 0, "repair", "--apply", "--watch", "10s"))
			shell.wantErrors(t, c.after)
			if again := shell.run(t, 0, "repair", "--apply"); !strings.Contains(again, "Nothing to repair") {
				t.Errorf("a second run printed:\n%s", again)
			}
		})
	}
}

// shell is the env file of a running world.
type shell string

func up(t *testing.T, scenario string) shell {
	file := filepath.Join(t.TempDir(), "env")
	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), *program, strings.Fields("up "+scenario)...)
	cmd.Args = append(cmd.Args, "--env-file", file)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &log, &log, time.Minute
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	running, ended := context.WithCancel(context.Background())
	go func() { _ = cmd.Wait(); ended() }()
	t.Cleanup(func() {
		if <-running.Done(); t.Failed() {
			t.Logf("relapse up printed:\n%s", &log)
		}
	})
	if err := wait.PollUntilContextTimeout(running, 200*time.Millisecond, 10*time.Minute, true, func(context.Context) (bool, error) {
		_, err := os.Stat(file)
		return err == nil, nil
	}); err != nil {
		t.Fatal("relapse up wrote no env file")
	}
	return shell(file)
}

func (s shell) run(t *testing.T, exit int, args ...string) string {
	t.Helper()
	const script = `. "$0" && exec "$@" --context "$(sed -n 's/^current-context: //p' "$KUBECONFIG")"`
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-c", script, string(s), *program}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != exit {
		t.Fatalf("relapse %s: %v, want exit %d\n%s%s", strings.Join(args, " "), err, exit, out, &stderr)
	}
	return string(out)
}

func (s shell) wantErrors(t *testing.T, want []audit.Rule) {
	t.Helper()
	var report audit.Report
	if err := json.Unmarshal([]byte(s.run(t, min(len(want), 1), "check", "-o", "json")), &report); err != nil {
		t.Fatal(err)
	}
	var got []audit.Rule
	for _, f := range report.Findings {
		if f.Severity == audit.Error {
			got = append(got, f.Rule)
		}
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, slices.Compact(got)); diff != "" {
		t.Errorf("errors (-want +got):\n%s\n%+v", diff, report.Findings)
	}
}
