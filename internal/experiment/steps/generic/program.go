package generic

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"al.essio.dev/pkg/shellescape"

	"github.com/relapse/relapse/internal/component/child"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// Program is a user's own command.
type Program struct {
	// Command is the program and its arguments; no shell reads it. It runs in
	// the scenario's folder, with the environment of `relapse up`.
	Command []string `json:"command"`

	// Dir is empty for a scenario of the catalog, which has no folder on disk yet.
	Dir string `json:"-"`
}

// Validate refuses a command that is plainly a line of shell.
func (p *Program) Validate() error {
	return yamlfile.InField("command", child.CheckCommand(p.Command))
}

// Words returns the command, whose scripts are part of the scenario's digest.
func (p *Program) Words() []string { return p.Command }

// SetDir says where the scenario's folder is.
func (p *Program) SetDir(dir string) { p.Dir = dir }

func (p *Program) String() string { return shellescape.QuoteCommand(p.Command) }

// Plan cannot know what a program does.
func (p *Program) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return []step.Change{{Text: "run " + p.String(), ClusterWide: true, Verbatim: true}}, nil
}

// SetsOwnTimeout marks the step as a step.SelfTimed.
func (*Program) SetsOwnTimeout() {}

// spec prepares the program's folder, namespace and log. The caller closes the log.
func (p *Program) spec(ctx context.Context, arm *step.Arm, kind string) (child.Spec, io.Closer, error) {
	_, err := arm.Namespace(ctx)
	dir := p.Dir
	if err == nil && dir == "" {
		dir, err = arm.Dir()
	}
	if err != nil {
		return child.Spec{}, nil, err
	}
	log, err := arm.OpenLog(kind + "-" + filepath.Base(p.Command[0]))
	step.Secrets(arm).AddArguments(p.Command)
	limited := &limitedLog{to: log, left: maxLogBytes, full: func() {
		arm.Fail(fmt.Errorf("%s has printed more than %d MiB, which is the limit of a step's log; send its output elsewhere", p, maxLogBytes>>20))
	}}
	return child.Spec{Command: p.Command, Dir: dir, Env: arm.Env(), Log: limited}, log, err
}

const maxLogBytes = 64 << 20

// limitedLog calls full once, in place of the write that would pass its limit.
type limitedLog struct {
	to   io.Writer
	left int
	full func()
}

func (l *limitedLog) Write(p []byte) (int, error) {
	if l.left < 0 {
		return len(p), nil
	}
	if l.left -= len(p); l.left < 0 {
		l.full()
		return len(p), nil
	}
	return l.to.Write(p)
}
