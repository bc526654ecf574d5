package child

import (
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"
)

// watchdog kills its process group once its standard input ends. The kernel
// closes that pipe however this process dies. Linux's parent-death signal would
// reach no grandchild, and macOS has none.
const watchdog = `trap '' HUP INT QUIT TERM TTIN TTOU; echo; read -r _; kill -s KILL 0`

// group is a process group led by a watchdog.
type group struct {
	leader *exec.Cmd

	mu    sync.Mutex
	ended bool
}

func newGroup() (*group, error) {
	leader := exec.Command("/bin/sh", "-c", watchdog)
	leader.Dir = "/"
	leader.Env = []string{}
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := leader.StdinPipe(); err != nil { // leader keeps it open until Wait
		return nil, err
	}
	armed, err := leader.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := leader.Start(); err != nil {
		return nil, err
	}
	g := &group{leader: leader}
	if _, err := io.ReadFull(armed, make([]byte, 1)); err != nil {
		g.end()
		return nil, fmt.Errorf("its watchdog did not start: %w", err)
	}
	return g, nil
}

func (g *group) id() int { return g.leader.Process.Pid }

// signal does nothing once the leader is reaped, when the id may be another's.
func (g *group) signal(s syscall.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.ended {
		_ = syscall.Kill(-g.id(), s)
	}
}

func (g *group) end() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ended = true
	_ = syscall.Kill(-g.id(), syscall.SIGKILL)
	_ = g.leader.Wait()
}
