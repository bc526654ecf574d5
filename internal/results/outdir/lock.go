// Package outdir guards the folder of a run's reports: against another run, and
// against replacing a file that relapse did not write.
package outdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Owner names the processes that may share a folder.
type Owner string

// ThisProcess shares with no other process.
func ThisProcess() Owner { return Owner(fmt.Sprintf("process %d", os.Getpid())) }

// ThisTestRun shares with the other processes of one `go test` or `ginkgo` command.
func ThisTestRun() Owner { return Owner(fmt.Sprintf("the tests of process %d", os.Getppid())) }

// Lock makes dir and holds it for owner, until release or the end of the process.
func Lock(dir string, owner Owner) (release func(), err error) {
	locks := filepath.Join(dir, ".relapse-lock")
	if err := os.MkdirAll(locks, 0o755); err != nil {
		return nil, err
	}
	// Each holder has a shared lock on "held". Whoever finds none becomes the owner.
	turn, held, ownerFile := flock.New(filepath.Join(locks, "turn")), flock.New(filepath.Join(locks, "held")), filepath.Join(locks, "owner")
	if err := turn.Lock(); err != nil {
		return nil, err
	}
	defer turn.Close()
	free, err := held.TryLock()
	if err != nil {
		return nil, err
	}
	if free {
		err = errors.Join(os.WriteFile(ownerFile, []byte(owner), 0o644), held.Unlock())
	} else if other, _ := os.ReadFile(ownerFile); string(other) != string(owner) {
		err = fmt.Errorf("%s is in use by another run (%s); wait for it, or give each run its own --out", dir, other)
	}
	if err == nil {
		err = held.RLock()
	}
	return func() { _ = held.Close() }, err
}
