package suites

import (
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"

	"github.com/relapse/relapse/internal/experiment/harness"
	"github.com/relapse/relapse/internal/results/outdir"
	"github.com/relapse/relapse/internal/text/atomicfile"
	"github.com/relapse/relapse/reports"
)

// takeOut locks out for the processes of this test run, and has h keep its share
// of the reports current.
func takeOut(h *harness.Harness, out, share string) (release func(), err error) {
	release, err = h.TakeOut(outdir.ThisTestRun(), func(record reports.Run) error { return writeShare(out, share, record) })
	if err != nil {
		return nil, err
	}
	if err := h.Save(); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// writeShare adds one process's record to the reports in out. `go test` and
// `ginkgo -p` start a process for each suite or worker; those with one parent
// make one run, and the last to finish writes the whole of it.
func writeShare(out, name string, record reports.Run) error {
	shares := filepath.Join(out, ".shares")
	ours := filepath.Join(shares, strconv.Itoa(os.Getppid()))
	if err := os.MkdirAll(ours, 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(shares, "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	data, err := json.Marshal(record)
	if err == nil {
		err = atomicfile.Write(filepath.Join(ours, url.PathEscape(name)), data, 0o644)
	}
	earlier, listErr := os.ReadDir(shares)
	files, ourErr := os.ReadDir(ours)
	if err = errors.Join(err, listErr, ourErr); err != nil {
		return err
	}
	for _, dir := range earlier {
		if path := filepath.Join(shares, dir.Name()); dir.IsDir() && path != ours {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	var runs []reports.Run
	for _, file := range files {
		run, readErr := reports.Read(filepath.Join(ours, file.Name()))
		if readErr != nil {
			return readErr
		}
		runs = append(runs, run)
	}
	return errors.Join(err, reports.Write(out, runs...))
}
