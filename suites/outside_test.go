package suites_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/relapse/relapse/reports"
)

// TestFromAnotherModule builds testdata/own as a user's module that requires
// this one, and runs it as `go test` and `ginkgo -p` do.
func TestFromAnotherModule(t *testing.T) {
	repo, err := filepath.Abs("..")
	dir := t.TempDir()
	if err == nil {
		err = os.CopyFS(dir, os.DirFS("testdata/own"))
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		if data, readErr := os.ReadFile(filepath.Join(repo, name)); err == nil {
			if err = readErr; err == nil {
				err = os.WriteFile(filepath.Join(dir, name), data, 0o644)
			}
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	run := func(wantSuccess bool, env []string, command ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), append(env, "RELAPSE_OUT=out", "RELAPSE_TARGET=local", "RELAPSE_KUBE_MIRROR=off", "RELAPSE_MAY_SKIP=")...)
		out, err := cmd.CombinedOutput()
		if (err == nil) != wantSuccess {
			t.Fatalf("%v: %v\n%s", command, err, out)
		}
		return string(out)
	}
	verdicts := func() (all string) {
		t.Helper()
		record, err := reports.Read(filepath.Join(dir, "out", "run.json"))
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range record.Results {
			all += r.Scenario + " " + string(r.Verdict) + ";"
		}
		return all
	}
	const module, suite = "github.com/relapse/relapse", "-test.run=TestChaos"
	run(true, nil, "go", "mod", "edit", "-module=example.com/chaos", "-require="+module+"@v0.0.0", "-replace="+module+"="+repo)
	run(true, nil, "go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-tags=kustomize_disable_go_plugin_support", "-o", "chaos.test")

	run(true, []string{"RELAPSE_REPEAT=2"}, "go", "tool", "ginkgo", "--procs=2", "./chaos.test", "--", suite)
	if got := verdicts(); got != "emptied-config held;emptied-config held;" {
		t.Errorf("two processes left %s", got)
	}

	const existing = "-test.run=TestExistingSuite"
	out := run(false, []string{"RELAPSE_REMEDY=none", "RELAPSE_CONTROL=never"}, "./chaos.test", existing)
	if got := verdicts(); got != "emptied-config regressed;" || !containsAll(out, "REGRESSED", "1 Passed", "1 Failed", "own AfterSuite ran") {
		t.Errorf("in an existing suite, with no remedy: %s\n%s", got, out)
	}
	if record, err := reports.Read(filepath.Join(dir, "out", "run.json")); err != nil || record.Interrupted {
		t.Errorf("the existing suite's record was never finished: %v", err)
	}
	if out := run(false, []string{"RELAPSE_CONTROL=sometimes"}, "./chaos.test", existing); !containsAll(out, "loads its scenarios", `"sometimes"`, "1 Passed") {
		t.Errorf("in an existing suite, with a bad setting:\n%s", out)
	}

	if out := run(false, nil, "./chaos.test", suite, "-ginkgo.label-filter=!config"); !strings.Contains(out, "no scenario ran") {
		t.Errorf("with a filter that matches nothing:\n%s", out)
	}

	// A hunt that can try nothing is no pass.
	if out := run(false, []string{"HUNT=hunt-cronjob", "RELAPSE_SUBJECT=widgets"}, "./chaos.test", "-test.run=TestHunt"); !containsAll(out, `unknown subject "widgets"`, "1 Failed") {
		t.Errorf("a hunt of a subject that is not there:\n%s", out)
	}

	run(true, []string{"RELAPSE_PARALLEL=1"}, "./chaos.test", "-test.run=TestWithoutGinkgo")
	if got := verdicts(); !strings.Contains(got, "emptied-config held;") || !strings.Contains(got, "admission-fail-closed-removed held;") {
		t.Errorf("the library left %s", got)
	}
}

func containsAll(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}
