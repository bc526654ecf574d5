package network

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/component/child"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/experiment/steps/generic"
	"github.com/relapse/relapse/internal/experiment/steps/terraform"
)

// Preflight runs a command, such as `relapse preflight`, before each later step's
// scale-up or Terraform apply, as a pipeline would. For an apply, the command's last
// argument is the plan as JSON. Unless it exits 0, nothing is sent: the step fails with
// the code PreflightFailed, and an Event of that reason holds the command's last lines.
type Preflight struct {
	generic.Program
}

const failedCode = "PreflightFailed"

// Tools implements step.ToolUser. Only a suite can lack relapse itself.
func (p *Preflight) Tools() []step.Tool {
	if len(p.Command) == 0 || p.command()[0] != "relapse" {
		return nil
	}
	return []step.Tool{{Program: "relapse", Install: "install the command with go install"}}
}

// command has this very program for "relapse", unless this is a suite.
func (p *Preflight) command() []string {
	command := slices.Clone(p.Command)
	if build, ok := debug.ReadBuildInfo(); ok && command[0] == "relapse" && strings.HasSuffix(build.Path, "/cmd/relapse") {
		if self, err := os.Executable(); err == nil {
			command[0] = self
		}
	}
	return command
}

// Do puts the command in front of the arm's Azure client and of its applies.
func (p *Preflight) Do(_ context.Context, arm *step.Arm) ([]string, error) {
	az, err := step.AzureClient(arm)
	if err != nil {
		return nil, err
	}
	terraform.AddPreflight(arm, p.String(), func(ctx context.Context, plan string) error {
		return p.run(ctx, arm, "apply", plan)
	})
	check := func(ctx context.Context) error { return p.run(ctx, arm, "scale-up") }
	return []string{"the preflight " + p.String()}, arm.AddAzurePolicy(beforeScaleUps{az, check})
}

func (p *Preflight) run(ctx context.Context, arm *step.Arm, of string, args ...string) error {
	run := generic.Run{Program: generic.Program{Command: append(p.command(), args...), Dir: p.Dir}}
	_, err := run.Do(ctx, arm)
	if exit, ok := errors.AsType[*child.ExitError](err); ok && exit.Code > 0 {
		return refuse(ctx, arm, refusal{failedCode, fmt.Sprintf("the %s was not sent, since %s exited %d:\n%s", of, p, exit.Code, exit.Output)})
	}
	return err
}
