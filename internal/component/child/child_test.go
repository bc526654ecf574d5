package child_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/component/child"
)

func sh(script string) []string { return []string{"sh", "-c", script} }

// family is a child and a grandchild that ignore a polite request, and hold the
// FIFO $FIFO open for as long as either lives.
const family = `trap '' TERM; exec 3>"$FIFO"; sleep 600 & echo up >&3; `

// watch returns the FIFO's variable, a wait for the family's start and one for its end.
func watch(t *testing.T) (env string, up, gone func()) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fifo")
	if out, err := exec.Command("mkfifo", path).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	started, ended := make(chan struct{}), make(chan struct{})
	go func() {
		fifo, err := os.Open(path)
		if err != nil {
			return
		}
		defer fifo.Close()
		_, _ = bufio.NewReader(fifo).ReadString('\n')
		close(started)
		_, _ = io.Copy(io.Discard, fifo)
		close(ended)
	}()
	await := func(event <-chan struct{}, complaint string) func() {
		return func() {
			t.Helper()
			select {
			case <-event:
			case <-time.After(20 * time.Second):
				t.Fatal(complaint)
			}
		}
	}
	return "FIFO=" + path, await(started, "the child never started"), await(ended, "a child or a grandchild lives on")
}

func TestMain(m *testing.M) {
	if os.Getenv("PLAY_PARENT") != "" {
		_ = child.Run(context.Background(), child.Spec{Command: sh(family + "wait")})
		return
	}
	m.Run()
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	env, up, gone := watch(t)
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), "PLAY_PARENT=1", env)
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	up()
	_ = parent.Process.Kill()
	_ = parent.Wait()
	gone()
}

func TestAGrandchildEndsWithTheChild(t *testing.T) {
	env, _, gone := watch(t)
	if err := child.Run(t.Context(), child.Spec{Command: sh(family), Env: []string{env}}); err != nil {
		t.Fatal(err)
	}
	gone()
}

func TestStopKillsWhatIgnoresIt(t *testing.T) {
	env, up, gone := watch(t)
	p, err := child.Start(child.Spec{Command: sh(family + "wait"), Env: []string{env}})
	if err != nil {
		t.Fatal(err)
	}
	up()
	p.Stop(10 * time.Millisecond)
	gone()
}

func TestACancelledRunMayCleanUp(t *testing.T) {
	env, up, _ := watch(t)
	ctx, cancel := context.WithCancel(t.Context())
	var log bytes.Buffer
	result := make(chan error)
	go func() {
		script := `trap 'echo tidied; exit' TERM; echo up >"$FIFO"; while :; do sleep 0.05; done`
		result <- child.Run(ctx, child.Spec{Command: sh(script), Env: []string{env}, Log: &log})
	}()
	up()
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) || !strings.Contains(log.String(), "tidied") {
		t.Errorf("got %v and the log %q", err, log.String())
	}
}

func TestAFailureCarriesItsStatusAndItsLastWholeLines(t *testing.T) {
	var log, stdout bytes.Buffer
	script := `echo result; printf '%05000d\n' 7 >&2; echo "why in $(basename "$PWD")" >&2; exit 3`
	dir := t.TempDir()
	err := child.Run(t.Context(), child.Spec{Command: sh(script), Dir: dir, Log: &log, Stdout: &stdout})
	exit, ok := errors.AsType[*child.ExitError](err)
	if !ok || exit.Code != 3 || exit.Output != "why in "+filepath.Base(dir) {
		t.Errorf("got %#v", err)
	}
	if stdout.String() != "result\n" || log.Len() < 5000 {
		t.Errorf("got the output %q and %d bytes of log", stdout.String(), log.Len())
	}
}

func TestAMissingProgramIsNamed(t *testing.T) {
	if _, err := child.Start(child.Spec{Command: []string{"no-such-program"}}); !errors.Is(err, exec.ErrNotFound) || !strings.Contains(err.Error(), "no-such-program") {
		t.Errorf("got %v", err)
	}
}
