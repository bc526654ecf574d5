package journal

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// lines collects reports.
type lines struct {
	mu  sync.Mutex
	all []string
}

func (l *lines) add(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, text)
}

func (l *lines) String() string { return strings.Join(l.all, "\n") }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) *Journal {
	t.Setenv("RELAPSE_STATE", t.TempDir())
	return New(t.Context(), "run-1")
}

// die lets go of the file as a killed process does, and returns its path.
func die(t *testing.T, j *Journal) string {
	t.Helper()
	must(t, j.file.close())
	return j.file.f.Name()
}

func clean(t *testing.T, c Cleaner) (string, error) {
	var said lines
	c.Report = said.add
	_, err := c.Clean(t.Context())
	return said.String(), err
}

// appending journals commands that each add a word to a file.
func appending(t *testing.T, j *Journal, words ...string) (read func() string) {
	dir := t.TempDir()
	s := j.Scope(Site{})
	for _, word := range words {
		must(t, s.Command([]string{"sh", "-c", "printf " + word + " >>out"}, dir, []string{"RELAPSE_ARM_TOKEN=planted-token"}))
	}
	return func() string {
		out, _ := os.ReadFile(filepath.Join(dir, "out"))
		os.Remove(filepath.Join(dir, "out"))
		return string(out)
	}
}

func TestCleanWaitsForDeathAndRunsOnce(t *testing.T) {
	j := start(t)
	ran := appending(t, j, "a", "b")
	if said, err := clean(t, Cleaner{}); err != nil || ran() != "" || !strings.Contains(said, "another relapse is using it") || !Alive("run-1") {
		t.Fatalf("beside a live run: %v, %q", err, said)
	}
	path := die(t, j)
	if data, _ := os.ReadFile(path); bytes.Contains(data, []byte("planted")) {
		t.Errorf("the token is in the journal:\n%s", data)
	}
	for _, want := range []string{"ba", ""} {
		_, err := clean(t, Cleaner{})
		if got := ran(); err != nil || got != want {
			t.Errorf("ran %q, want %q: %v", got, want, err)
		}
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("the journal is still there")
	}
}

func TestWhatIsKeptOutlastsTheRunUntilClean(t *testing.T) {
	j := start(t)
	ran := appending(t, j, "a")
	j.scopes[0].Keep()
	if err := j.Close(t.Context()); err != nil || ran() != "" {
		t.Errorf("the run's end must leave it, and without complaint: %v", err)
	}
	if _, err := clean(t, Cleaner{}); err != nil || ran() != "a" {
		t.Errorf("clean must undo it: %v", err)
	}
}

func TestAJournalCutAnywhereYieldsItsWholeEntries(t *testing.T) {
	j := start(t)
	appending(t, j, "a", "b")
	path := die(t, j)
	data, err := os.ReadFile(path)
	must(t, err)
	for cut := range len(data) + 1 {
		must(t, os.WriteFile(path, data[:cut], 0o600))
		var said lines
		_, err := Cleaner{Report: said.add}.Preview(t.Context())
		got, want := strings.Count(said.String(), "undo command"), max(0, bytes.Count(data[:cut], []byte("\n"))-1)
		if err != nil || got != want {
			t.Fatalf("cut at %d: %d entries, want %d: %v", cut, got, want, err)
		}
	}
}

func TestATornEndDoesNotSpoilWhatCleanAppends(t *testing.T) {
	j := start(t)
	ran := appending(t, j, "a", "b; false")
	path := die(t, j)
	data, _ := os.ReadFile(path)
	must(t, os.WriteFile(path, append(data, strings.Repeat("torn ", 40)+"\n"...), 0o600))
	for _, want := range []string{"a", ""} {
		_, err := clean(t, Cleaner{})
		if got := ran(); got != want || err == nil || !strings.Contains(err.Error(), "b; false") || strings.Contains(err.Error(), "damaged") {
			t.Errorf("ran %q, want %q: %v", got, want, err)
		}
	}
}

func TestADamagedLineIsReportedAndTheRestUndone(t *testing.T) {
	j := start(t)
	ran := appending(t, j, "a", "b", "c")
	path := die(t, j)
	data, _ := os.ReadFile(path)
	must(t, os.WriteFile(path, bytes.Replace(data, []byte("printf b"), []byte("printf x"), 1), 0o600))
	_, err := clean(t, Cleaner{})
	if got := ran(); got != "ca" || err == nil || !strings.Contains(err.Error(), path+":3: the line is damaged") {
		t.Errorf("ran %q: %v", got, err)
	}
}

func TestANewerFormatIsLeftAlone(t *testing.T) {
	j := start(t)
	ran := appending(t, j, "a")
	must(t, j.file.append(record{Format: format + 1}, false))
	die(t, j)
	if _, err := clean(t, Cleaner{}); err == nil || !strings.Contains(err.Error(), "newer relapse") || ran() != "" || !Dead("run-1") {
		t.Errorf("got %v", err)
	}
}

func TestKindClusterIsNotSoughtOnAnotherDaemon(t *testing.T) {
	j := start(t)
	t.Setenv("DOCKER_HOST", "unix:///first")
	must(t, j.Scope(Site{}).KindCluster("relapse-1", "docker"))
	die(t, j)
	t.Setenv("DOCKER_HOST", "unix:///second")
	t.Setenv("PATH", t.TempDir())
	if _, err := clean(t, Cleaner{}); err == nil || !strings.Contains(err.Error(), `kind cluster relapse-1: it was made with DOCKER_HOST="unix:///first"`) {
		t.Errorf("got %v", err)
	}
}
