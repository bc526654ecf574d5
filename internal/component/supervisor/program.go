package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/relapse/relapse/internal/component/child"
)

// The pause before a restart doubles with each exit, as a pod's does, but on a
// scale that suits a test.
const firstPause, longestPause = 100 * time.Millisecond, 5 * time.Second

// Launch is how a program is started.
type Launch struct {
	Command []string
	Dir     string
	// Env is added to this process's environment, as NAME=value.
	Env []string
	// OnlyEnv leaves this process's environment out.
	OnlyEnv bool
	// AtWork returns once a new process does its job. Its context ends if the
	// process exits. Nil means that the program is at work as soon as it runs.
	AtWork func(context.Context) error
}

// Status is what has become of a program.
type Status struct {
	Running bool
	// Restarts counts the starts after the first, asked for or not.
	Restarts int
	// Exits counts the exits that nothing asked for.
	Exits int
	// LastExit describes the latest of those in one line.
	LastExit string
}

// Program is meant to keep running. It may be stopped and started again, and
// is restarted if it exits by itself.
type Program struct {
	Name string
	// Dir is a folder of the program's own.
	Dir string
	// Log is its output, across restarts.
	Log *Log

	group *Group

	mu      sync.Mutex
	launch  Launch
	process *child.Process
	status  Status
	history []Status
	// hasWorked says that a process has got to work. Until then an exit means
	// that the program is set up wrongly, and is never damage.
	hasWorked bool
	judged    bool
	pause     time.Duration
	restart   *time.Timer
	// restarted is a process that nobody has yet waited for to get to work.
	restarted *child.Process
}

// Configure sets how the program is started from now on.
func (p *Program) Configure(launch Launch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.launch = launch
}

// JudgeExits says whether something judges the program's exits. If so, they
// no longer go to the group's Fail.
func (p *Program) JudgeExits(judged bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.judged = judged
}

// ForgetRestarts keeps restarts that only set the arm up out of the status.
func (p *Program) ForgetRestarts() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status.Restarts = 0
	p.history = append(p.history, p.status)
}

// Status returns the present status.
func (p *Program) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status
}

// History returns each status that the program has had, the present one last.
func (p *Program) History() []Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clip(p.history)
}

// Pid returns the process id, or 0 while the program is down.
func (p *Program) Pid() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.process == nil {
		return 0
	}
	return p.process.Pid()
}

// Start returns once the program is at work, and at once if it is running. If
// it does not get to work, it is left stopped, and the error quotes its output.
// The exception is a program whose exits are judged and that has worked before:
// its exit is counted, and it is restarted.
func (p *Program) Start(ctx context.Context) error {
	p.mu.Lock()
	if p.process != nil {
		p.mu.Unlock()
		return nil
	}
	p.pause = 0
	process, err := p.spawn()
	atWork := p.launch.AtWork
	p.mu.Unlock()
	if err != nil {
		return err
	}

	err = await(ctx, process, atWork)
	p.mu.Lock()
	stopped, damage := p.process != process, p.judged && p.hasWorked
	p.hasWorked = p.hasWorked || err == nil
	p.mu.Unlock()
	switch {
	case stopped:
		return fmt.Errorf("%s was stopped while it was starting", p.Name)
	case err == nil:
		go p.supervise(process)
		return nil
	case errors.Is(err, errExited) && damage:
		p.supervise(process)
		return nil
	}
	p.Stop()
	if errors.Is(err, errExited) {
		return fmt.Errorf("%s exited while starting: %s%s", p.Name, p.describeExit(process), p.Log.quote())
	}
	return fmt.Errorf("%s did not get ready: %w%s", p.Name, err, p.Log.quote())
}

var errExited = errors.New("the process has exited")

func await(ctx context.Context, process *child.Process, atWork func(context.Context) error) error {
	if atWork == nil {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-process.Done():
			cancel()
		case <-ctx.Done():
		}
	}()
	err := atWork(ctx)
	select {
	case <-process.Done():
		return errExited
	default:
		return err
	}
}

// Stop kills the program, so that it saves nothing. It stays down until Start.
func (p *Program) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.kill()
}

// Crash kills a running program and restarts it. The exit was asked for, so it
// is not counted.
func (p *Program) Crash() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.process != nil {
		p.kill()
		p.pause = 0
		p.scheduleRestart()
	}
}

// kill is called with the lock held.
func (p *Program) kill() {
	p.cancelRestart()
	if p.process != nil {
		p.process.Stop(0)
		p.process, p.status.Running = nil, false
		p.history = append(p.history, p.status)
	}
}

func (p *Program) cancelRestart() {
	if p.restart != nil {
		p.restart.Stop()
		p.restart = nil
	}
}

// spawn is called with the lock held.
func (p *Program) spawn() (*child.Process, error) {
	p.cancelRestart()
	p.Log.beginProcess()
	process, err := child.Start(child.Spec{Command: p.launch.Command, Dir: p.launch.Dir, Env: p.launch.Env, OnlyEnv: p.launch.OnlyEnv, Log: p.Log})
	if err != nil {
		return nil, err
	}
	if p.hasWorked {
		p.status.Restarts++
	}
	p.process, p.status.Running = process, true
	p.history = append(p.history, p.status)
	return process, nil
}

// supervise waits for the process to end. If nothing asked for that, it
// reports the exit and arranges a restart.
func (p *Program) supervise(process *child.Process) {
	<-process.Done()
	p.mu.Lock()
	if p.process != process {
		p.mu.Unlock()
		return
	}
	exit, judged := p.describeExit(process), p.judged
	output := p.Log.quote()
	p.process, p.status.Running, p.status.LastExit = nil, false, exit
	p.status.Exits++
	p.history = append(p.history, p.status)
	p.scheduleRestart()
	p.mu.Unlock()

	if judged {
		p.group.options.Note(fmt.Sprintf("%s exited unexpectedly, and is restarted: %s", p.Name, exit))
	} else {
		p.group.options.Fail(fmt.Errorf("%s exited unexpectedly: %s%s", p.Name, exit, output))
	}
}

// scheduleRestart is called with the lock held.
func (p *Program) scheduleRestart() {
	p.pause = min(max(2*p.pause, firstPause), longestPause)
	var timer *time.Timer
	timer = time.AfterFunc(p.pause, func() {
		p.mu.Lock()
		if p.restart != timer { // Stop or Start came first
			p.mu.Unlock()
			return
		}
		process, err := p.spawn()
		p.restarted = process
		p.mu.Unlock()
		if err != nil {
			p.group.options.Fail(fmt.Errorf("restart %s: %w", p.Name, err))
			return
		}
		p.supervise(process)
	})
	p.restart = timer
}

// describeExit adds the line of a Go panic, which a stack trace pushes far from
// the end of the output.
func (p *Program) describeExit(process *child.Process) string {
	p.Log.endLine()
	text := "exit status 0"
	if exit, ok := errors.AsType[*child.ExitError](process.Wait()); ok {
		text = exit.Unwrap().Error()
	}
	if line := p.Log.panicLine(); line != "" {
		text += ": " + strings.TrimSpace(line)
	}
	return text
}
