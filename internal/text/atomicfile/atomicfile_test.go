package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestOnlyAWholeFileReplacesTheOld(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	expect := func(want string) {
		t.Helper()
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Fatalf("the file holds %.20q (%v), want %q", got, err, want)
		}
	}
	if err := Write(path, []byte("old"), 0o640); err != nil {
		t.Fatal(err)
	}
	failure := errors.New("disk full")
	err := Stream(path, 0o600, func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 1<<20))
		expect("old")
		return failure
	})
	if !errors.Is(err, failure) {
		t.Errorf("got %v, want the cause", err)
	}
	expect("old")
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("a temporary file is left: %v", entries)
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o640 {
		t.Errorf("the mode is %v", info.Mode())
	}
	if err := Write(path, []byte("new"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect("new")
}

func TestAShareThatFixesModesIsNoError(t *testing.T) {
	for errno, harmless := range map[syscall.Errno]bool{syscall.EPERM: true, syscall.ENOTSUP: true, syscall.EIO: false, syscall.EROFS: false} {
		if err := unlessModesAreFixed(&os.PathError{Op: "chmod", Err: errno}); (err == nil) != harmless {
			t.Errorf("%v: got %v", errno, err)
		}
	}
}
