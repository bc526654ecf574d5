// Package scratch makes temporary folders that a killed run cannot leave for
// good: the next run removes them.
package scratch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const prefix = "relapse-scratch-"

// Dir is a folder that only this user can read.
type Dir struct {
	Path string
	// lock is the folder itself. The kernel releases it when the owner dies.
	lock *os.File
}

// New makes a folder among the system's temporary files.
func New() (*Dir, error) { return In(os.TempDir()) }

// In makes a folder in parent, and removes those that dead runs left there.
func In(parent string) (*Dir, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return nil, err
	}
	Sweep(parent)
	for {
		path, err := os.MkdirTemp(parent, prefix)
		if err != nil {
			return nil, fmt.Errorf("make a temporary folder: %w", err)
		}
		d, err := claim(path)
		// Another run's sweep may have taken it before it was locked.
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EWOULDBLOCK) {
			return d, err
		}
	}
}

// Sweep removes the folders in parent whose owners have died.
func Sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) {
			if d, err := claim(filepath.Join(parent, entry.Name())); err == nil {
				_ = d.Remove() // a later sweep tries again
			}
		}
	}
}

func claim(path string) (*Dir, error) {
	lock, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		lock.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return &Dir{Path: path, lock: lock}, nil
}

// Join returns the path of a file in the folder.
func (d *Dir) Join(names ...string) string {
	return filepath.Join(append([]string{d.Path}, names...)...)
}

// Remove deletes the folder and all that it holds.
func (d *Dir) Remove() error {
	defer d.lock.Close()
	return os.RemoveAll(d.Path)
}
