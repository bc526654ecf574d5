package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/relapse/relapse/internal/results/outdir"
)

// ownEnvFile matches what exports writes: its last line names the arm's namespace.
var ownEnvFile = regexp.MustCompile(`\A(export [A-Z_]+=.*\n)*export RELAPSE_NAMESPACE=relapse-[a-z0-9]{10}\n\z`)

func exports(env []string) string {
	var lines strings.Builder
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		fmt.Fprintf(&lines, "export %s=%s\n", name, shellescape.Quote(value))
	}
	return lines.String()
}

// prepareEnvFile makes sure that path can be written, and is not there: scripts
// wait for it to appear, so one from an earlier world must go first.
func prepareEnvFile(path string) error {
	err := outdir.CheckOwn(path, ownEnvFile)
	if err == nil {
		var probe *os.File
		if probe, err = os.CreateTemp(filepath.Dir(path), ".relapse-*"); err == nil {
			err = errors.Join(probe.Close(), os.Remove(probe.Name()))
		}
	}
	if err != nil {
		return fmt.Errorf("--env-file %s cannot be written: %w", path, err)
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// removeEnvFile leaves a file that someone has changed since.
func removeEnvFile(path, written string) {
	if now, err := os.ReadFile(path); err == nil && string(now) == written {
		_ = os.Remove(path) // its world is gone, so nothing depends on it
	}
}
