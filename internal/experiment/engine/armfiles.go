package engine

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/reports"
)

const (
	// indexFile lists what relapse has written in an arm's folder. Nothing else
	// there is ever removed or replaced.
	indexFile  = ".written"
	eventsFile = "events.jsonl"
	// maxFileBytes keeps a program that floods its log from filling the disk.
	maxFileBytes = 256 << 20
)

// armFiles is the folder of an arm's events, history, logs and dump.
type armFiles struct {
	dir     string
	secrets *redact.Set
	// unindexed says that a release which kept no index has written the folder.
	unindexed bool

	mu      sync.Mutex
	written []string
}

// openArmFiles removes what an earlier run wrote, which must not pass for this one's evidence.
func openArmFiles(dir string, secrets *redact.Set) (*armFiles, error) {
	earlier, err := readIndex(dir)
	_, eventsErr := os.Stat(filepath.Join(dir, eventsFile))
	files := &armFiles{dir: dir, secrets: secrets, unindexed: err != nil && eventsErr == nil}
	for _, path := range append(earlier, filepath.Join(dir, indexFile)) {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if parent := filepath.Dir(path); parent != dir {
			_ = os.Remove(parent) // only an empty folder goes
		}
	}
	return files, nil
}

func readIndex(dir string) (paths []string, err error) {
	index, err := os.ReadFile(filepath.Join(dir, indexFile))
	for line := range strings.Lines(string(index)) {
		if name := strings.TrimSuffix(line, "\n"); filepath.IsLocal(name) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths, err
}

// open appends to a file of the arm. What is written is redacted. With no folder, it is dropped.
func (f *armFiles) open(name string) (io.WriteCloser, error) {
	if f == nil {
		return os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	}
	name = filepath.Clean("/" + name)[1:]
	path := filepath.Join(f.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	again, flags := slices.Contains(f.written, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND
	if !again && f.unindexed {
		flags |= os.O_TRUNC
	} else if !again {
		flags |= os.O_EXCL
	}
	file, err := os.OpenFile(path, flags, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s is in the way, and relapse did not write it; move it, or choose another --out", path)
	} else if err != nil {
		return nil, err
	}
	if !again {
		f.written = append(f.written, name)
		err = os.WriteFile(filepath.Join(f.dir, indexFile), []byte(strings.Join(f.written, "\n")+"\n"), 0o644)
	}
	return &cappedFile{WriteCloser: f.secrets.Writer(file), left: maxFileBytes}, err
}

// log opens a program's log.
func (f *armFiles) log(name string) (io.WriteCloser, error) {
	if filepath.Ext(name) == "" || !strings.ContainsRune(name, '/') {
		name = strings.TrimSuffix(name, ".log") + ".log"
	}
	return f.open(name)
}

// cappedFile drops the writes that would pass its limit.
type cappedFile struct {
	io.WriteCloser
	mu   sync.Mutex
	left int
}

func (c *cappedFile) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.left < 0 {
		return len(p), nil
	}
	if c.left -= len(p); c.left >= 0 {
		return c.WriteCloser.Write(p)
	}
	_, err := fmt.Fprintf(c.WriteCloser, "\nrelapse: this file has reached its limit of %d MiB, and the rest is dropped\n", maxFileBytes>>20)
	return len(p), err
}

// RedactFiles masks in the files of a result's arms the secrets that became known
// after they were written.
func (e *Engine) RedactFiles(result reports.Result) error {
	var errs []error
	for _, a := range result.Arms {
		paths, _ := readIndex(filepath.Join(e.Out, a.Dir)) // an arm that never started has none
		for _, path := range paths {
			if err := e.Secrets.File(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				errs = append(errs, fmt.Errorf("redact: %w", err))
			}
		}
	}
	return errors.Join(errs...)
}
