package scratch

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func TestANewFolderSweepsOnlyThoseOfDeadRuns(t *testing.T) {
	parent := t.TempDir()
	must := func(d *Dir, err error) *Dir {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return d
	}
	live, dead := must(In(parent)), must(In(parent))
	dead.lock.Close() // as the kernel does after kill -9
	bystander := filepath.Join(parent, "relapse-out")
	if err := os.Mkdir(bystander, 0o700); err != nil {
		t.Fatal(err)
	}

	next := must(In(parent))
	if err := next.Remove(); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{live.Path: true, bystander: true, dead.Path: false, next.Path: false} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: exists should be %t, got %v", path, want, err)
		}
	}
	_ = live.Remove()
}

func TestRunsThatStartTogetherKeepTheirFolders(t *testing.T) {
	parent := t.TempDir()
	var runs sync.WaitGroup
	for range 8 {
		runs.Go(func() {
			for range 50 {
				d, err := In(parent)
				if err == nil {
					err = os.WriteFile(d.Join("file"), nil, 0o600)
					_ = d.Remove()
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	runs.Wait()
}
