// Package atomicfile replaces a file atomically: a reader sees the old content or the
// new, never a partial write, even after a crash.
package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Write replaces path with data. Its folder must exist.
func Write(path string, data []byte, perm fs.FileMode) error {
	return Stream(path, perm, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Stream replaces path with what fill writes. If fill fails, path stays as it was.
func Stream(path string, perm fs.FileMode, fill func(io.Writer) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.tmp")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	buffered := bufio.NewWriterSize(temp, 64<<10)
	if err = fill(buffered); err == nil {
		err = errors.Join(buffered.Flush(), unlessModesAreFixed(temp.Chmod(perm)), temp.Sync())
	}
	if err = errors.Join(err, temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
		return fmt.Errorf("write %s: %w", path, err)
	}
	// Not every file system can sync a folder, and the content is safe already.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}

// unlessModesAreFixed drops the error of a chmod on a file system that sets the owner and
// mode of every file itself, such as an SMB share. Anywhere else the file is ours to change.
func unlessModesAreFixed(err error) error {
	if errors.Is(err, syscall.EPERM) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
