package controllers

import (
	"context"
	"fmt"
	"slices"

	"github.com/relapse/relapse/internal/component"
	"github.com/relapse/relapse/internal/experiment/step"
)

// StopController kills a real controller, which stays down until startController.
type StopController struct{ step.Program }

// StartController starts a stopped controller, and waits until it is at work.
type StartController struct{ step.Program }

// RestartController kills a real controller, so that it forgets whatever it held
// in memory, starts it, and waits until it is at work.
type RestartController struct{ step.Program }

// UpgradeController replaces a component in place with another version, its
// manifests included, and waits until that is at work. On the local target it
// does the same for the control plane's programs, over the same etcd.
type UpgradeController struct{ step.Upgrade }

const sameVersion = step.NoEffect("changed nothing, since that version was running already")

// Do also starts a component that was stopped.
func (s *UpgradeController) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	if s.To == nil {
		return s.controlPlane(ctx, arm)
	}
	instance := step.State[component.Instances](arm)[s.Name]
	if s.Ready != nil {
		instance.Ready = func(ctx context.Context) error { return s.Ready.Wait(ctx, step.Scope(arm), "1m") }
	}
	was := instance.Report()
	if err := instance.Upgrade(ctx, s.To); err != nil {
		return nil, err
	}
	step.State[stoppedByName](arm)[s.Name] = false
	now := instance.Report()
	arm.AddComponent(now)
	if now == was && s.Source == "" {
		return nil, sameVersion
	}
	return []string{now.Name + " " + now.Version}, nil
}

func (s *UpgradeController) controlPlane(ctx context.Context, arm *step.Arm) (changed []string, err error) {
	upgrade := step.World(arm).UpgradeControlPlane
	if upgrade == nil {
		return nil, fmt.Errorf("this target cannot upgrade %s", s.Name)
	}
	upgraded, err := upgrade(ctx, s.Name, s.Version)
	for _, now := range upgraded {
		if state := step.State[stoppedByName](arm); state[now.Name] {
			state[now.Name] = false
		}
		if !slices.Contains(step.World(arm).Components, now) {
			changed = append(changed, now.Name+" "+now.Version)
		}
		arm.AddComponent(now)
	}
	if err == nil && len(changed) == 0 {
		err = sameVersion
	}
	return changed, err
}

// Do changes nothing if the controller is already stopped.
func (s *StopController) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	return setStopped(ctx, arm, s.Name, true)
}

// Do changes nothing if the controller is running.
func (s *StartController) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	return setStopped(ctx, arm, s.Name, false)
}

// Do returns once the new process is at work.
func (s *RestartController) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	if _, err := setStopped(ctx, arm, s.Name, true); err != nil {
		return nil, err
	}
	return setStopped(ctx, arm, s.Name, false)
}

// Plan implements step.Planner.
func (s *StopController) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return planFor("stop", s.Program), nil
}

// Plan implements step.Planner.
func (s *StartController) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return planFor("start", s.Program), nil
}

// Plan implements step.Planner.
func (s *RestartController) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return planFor("restart", s.Program), nil
}

func planFor(verb string, program step.Program) []step.Change {
	return []step.Change{{Text: verb + " " + program.Name, ClusterWide: !program.IsComponent}}
}

// stoppedByName says whether each controller that a step has touched is stopped.
type stoppedByName map[string]bool

func setStopped(ctx context.Context, arm *step.Arm, name string, stopped bool) ([]string, error) {
	controllers, err := arm.Controllers()
	if err != nil {
		return nil, err
	}
	state := step.State[stoppedByName](arm)
	was, known := state[name]
	if was == stopped {
		return nil, nil
	}
	verb, act := "start", controllers.Start
	if stopped {
		verb, act = "stop", controllers.Stop
	}
	if err := act(ctx, name); err != nil {
		return nil, fmt.Errorf("%s %s: %w", verb, name, err)
	}
	state[name] = stopped
	if !known && step.State[component.Instances](arm)[name] == nil {
		// A cluster that outlives the arm needs its controllers to clean up.
		arm.Defer(func(ctx context.Context) error {
			_, err := setStopped(ctx, arm, name, false)
			return err
		})
	}
	return []string{name}, nil
}
