// Package child runs programs that never outlive this process, even when it is
// killed outright. That covers whatever they start in turn, short of a daemon
// that leaves its process group.
package child

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Spec says what to run.
type Spec struct {
	// Command is the program and its arguments. A relative path is taken from Dir.
	Command []string
	Dir     string
	// Env is added to this process's environment, as NAME=value.
	Env []string
	// OnlyEnv leaves this process's environment out.
	OnlyEnv bool
	// Log receives standard output and standard error. It may be nil.
	Log io.Writer
	// Stdout, if set, receives standard output in place of Log.
	Stdout io.Writer
	// CopyStdout and CopyStderr, if both are set, receive their stream as well as Log does.
	CopyStdout, CopyStderr io.Writer
}

// CheckCommand refuses a command that is empty, or plainly a line of shell.
func CheckCommand(command []string) error {
	if len(command) == 0 || command[0] == "" {
		return errors.New("the command is empty")
	}
	if len(command) == 1 && strings.Contains(command[0], " ") && !strings.HasPrefix(command[0], "/") && !strings.HasPrefix(command[0], ".") {
		return errors.New(`a command is a list of arguments; for a line of shell, write [sh, -c, "..."]`)
	}
	return nil
}

// Process is a program that has been started.
type Process struct {
	cmd   *exec.Cmd
	group *group
	done  chan struct{}
	err   error
}

// Start starts a program. When it exits, whatever it has started is killed.
func Start(spec Spec) (*Process, error) {
	if len(spec.Command) == 0 {
		return nil, errors.New("the command is empty")
	}
	name := filepath.Base(spec.Command[0])
	group, err := newGroup()
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	output := &tail{next: spec.Log}
	cmd := exec.Command(spec.Command[0], spec.Command[1:]...)
	cmd.Dir = spec.Dir
	if spec.OnlyEnv {
		cmd.Env = []string{} // nil would inherit
	}
	cmd.Env = append(cmd.Environ(), spec.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group.id()}
	cmd.Stdout, cmd.Stderr = output, output
	if spec.Stdout != nil {
		cmd.Stdout = spec.Stdout
	}
	if spec.CopyStdout != nil && spec.CopyStderr != nil {
		cmd.Stdout, cmd.Stderr = io.MultiWriter(cmd.Stdout, spec.CopyStdout), io.MultiWriter(cmd.Stderr, spec.CopyStderr)
	}
	drain, err := startPiped(cmd)
	if err != nil {
		group.end()
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	p := &Process{cmd: cmd, group: group, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		err := cmd.Wait()
		group.end()
		drain()
		if err != nil {
			p.err = &ExitError{Name: name, Code: cmd.ProcessState.ExitCode(), Output: output.String(), cause: err}
		}
	}()
	return p, nil
}

// Run runs a program to its end. If ctx ends first, the program is stopped and
// the error wraps the context's cause.
func Run(ctx context.Context, spec Spec) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	p, err := Start(spec)
	if err != nil {
		return err
	}
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		p.Stop(2 * time.Second)
		return fmt.Errorf("%s was stopped: %w", filepath.Base(spec.Command[0]), context.Cause(ctx))
	}
}

// Pid returns the program's process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Done is closed once the program has exited and its output is written.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for Done. Its error is nil after exit status 0, else an *ExitError.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Stop asks the program to end, kills it after grace, and waits for Done.
func (p *Process) Stop(grace time.Duration) {
	if grace > 0 {
		p.group.signal(syscall.SIGTERM)
		select {
		case <-p.done:
		case <-time.After(grace):
		}
	}
	_ = p.cmd.Process.Kill() // fails only if it has exited already
	<-p.done
}

// ExitError says how a program failed.
type ExitError struct {
	Name string
	// Code is the exit status, or -1 after a signal.
	Code int
	// Output is the last lines that the program logged.
	Output string

	cause error
}

func (e *ExitError) Error() string {
	if e.Output == "" {
		return fmt.Sprintf("%s: %v", e.Name, e.cause)
	}
	return fmt.Sprintf("%s: %v\n%s", e.Name, e.cause, e.Output)
}

func (e *ExitError) Unwrap() error { return e.cause }

// startPiped starts cmd with pipes of our own, since cmd.Wait would wait on
// those of package exec for as long as a grandchild holds them.
func startPiped(cmd *exec.Cmd) (drain func(), err error) {
	streams := []*io.Writer{&cmd.Stderr}
	merged := cmd.Stdout == cmd.Stderr
	if !merged {
		streams = append(streams, &cmd.Stdout)
	}
	var readers []*os.File
	copied := make(chan struct{}, len(streams))
	for _, stream := range streams {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer w.Close()
		to := *stream
		*stream = w
		readers = append(readers, r)
		go func() {
			_, _ = io.Copy(to, r)
			r.Close()
			copied <- struct{}{}
		}()
	}
	if merged {
		cmd.Stdout = cmd.Stderr
	}
	return func() {
		for _, r := range readers {
			// Only a daemon that left the group can still hold the pipe.
			_ = r.SetReadDeadline(time.Now().Add(5 * time.Second))
		}
		for range readers {
			<-copied
		}
	}, cmd.Start()
}
