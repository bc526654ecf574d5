package outdir_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/relapse/relapse/internal/results/outdir"
	"github.com/relapse/relapse/internal/testenv/runtest"
	"github.com/relapse/relapse/reports"
)

func TestAFolderHasOneOwnerAtATime(t *testing.T) {
	dir := t.TempDir()
	lock := func(owner outdir.Owner) func() {
		t.Helper()
		release, err := outdir.Lock(dir, owner)
		if err != nil {
			t.Fatal(err)
		}
		return release
	}
	for _, release := range []func(){lock("one test run"), lock("one test run")} {
		if _, err := outdir.Lock(dir, "another"); err == nil || !strings.Contains(err.Error(), "in use by another run (one test run)") {
			t.Errorf("while it is held: %v", err)
		}
		release()
	}
	lock("another")()
}

func TestReportsReplaceOnlyReports(t *testing.T) {
	run := runtest.Night("a", 1, 1)
	for name, theirs := range map[string]string{
		"run.json": `{"name": "my run"}`, "junit.xml": `<?xml version="1.0"?><testsuites name="unit"/>`,
		"report.md": "## relapse: my notes", "report.html": "<title>relapse: our plan</title>",
	} {
		dir := t.TempDir()
		for range 2 {
			if err := reports.Write(dir, run); err != nil {
				t.Fatal(err)
			}
		}
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(theirs), 0o644); err != nil {
			t.Fatal(err)
		}
		err := reports.Write(dir, run)
		if now, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), path) || string(now) != theirs {
			t.Errorf("%s: %v, and it now holds %.40q", name, err, now)
		}
	}
}
