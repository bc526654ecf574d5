// Package programs gets the real programs that a world runs, and keeps them in
// a cache that any number of runs may share.
package programs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/relapse/relapse/internal/cleanup/scratch"
)

// Store is the cache of programs.
type Store struct {
	// Dir is the cache's folder. It defaults to that of CacheDir.
	Dir string
	// Status, if set, hears of whatever takes long.
	Status func(text string)
}

// CacheDir returns $RELAPSE_CACHE, or else relapse's folder in the user's cache.
func CacheDir() (string, error) {
	if dir := os.Getenv("RELAPSE_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w; set RELAPSE_CACHE to a folder for relapse's programs", err)
	}
	return filepath.Join(dir, "relapse"), nil
}

func (s Store) say(format string, args ...any) {
	if s.Status != nil {
		s.Status(fmt.Sprintf(format, args...))
	}
}

// entry returns the cached folder of that name, which holds files. If there is
// none, fill puts them in out, and may use work as it likes. One rename
// publishes the entry, so nobody ever sees half of one.
func (s Store) entry(ctx context.Context, name string, files []string, fill func(out, work string) error) (string, error) {
	root, err := s.root()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, name)
	if holds(dir, files) == nil {
		return dir, nil
	}

	if err := os.MkdirAll(root, 0o755); err != nil {
		return "", fmt.Errorf("make the cache: %w; RELAPSE_CACHE moves it", err)
	}
	lock := flock.New(dir + ".lock")
	defer lock.Close()
	locked, err := lock.TryLock()
	if err == nil && !locked {
		s.say("waiting for another run, which is getting %s", name)
		_, err = lock.TryLockContext(ctx, 200*time.Millisecond)
	}
	if err != nil {
		return "", fmt.Errorf("lock %s: %w", dir, err)
	}
	if holds(dir, files) == nil {
		return dir, nil
	}

	temp, err := scratch.In(root)
	if err != nil {
		return "", err
	}
	defer temp.Remove() //nolint:errcheck // the next sweep tries again
	out, work := temp.Join("out"), temp.Join("work")
	if err := errors.Join(os.Mkdir(out, 0o755), os.Mkdir(work, 0o755)); err != nil {
		return "", err
	}
	if err := fill(out, work); err != nil {
		return "", err
	}
	if err := errors.Join(holds(out, files), syncFiles(out), os.RemoveAll(dir)); err != nil {
		return "", fmt.Errorf("cache %s: %w", name, err)
	}
	return dir, os.Rename(out, dir)
}

// holds fails unless each of files is in dir and has content.
func holds(dir string, files []string) error {
	for _, file := range files {
		info, err := os.Stat(filepath.Join(dir, file))
		if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
			return fmt.Errorf("%s holds no %s", dir, file)
		}
	}
	return nil
}

// syncFiles keeps a power cut from leaving a published entry half written.
func syncFiles(dir string) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		return f.Sync()
	})
}
