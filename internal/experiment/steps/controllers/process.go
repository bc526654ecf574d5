package controllers

import (
	"context"
	"fmt"
	"slices"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/suggest"
)

// Controller names one of the cluster's real controllers.
type Controller struct {
	// Name is kube-controller-manager, kube-scheduler or cluster-api.
	Name string `json:"name"`
}

// Validate catches a misspelt name before anything starts.
func (c *Controller) Validate() error {
	if known := []string{"kube-controller-manager", "kube-scheduler", "cluster-api"}; !slices.Contains(known, c.Name) {
		return suggest.Unknown("controller", c.Name, known)
	}
	return nil
}

// StopController ends a real controller, which stays down until
// startController. It needs control-plane.
type StopController struct{ Controller }

// StartController starts a stopped controller and waits until it is ready. It
// needs control-plane.
type StartController struct{ Controller }

// RestartController stops and starts a real controller, which forgets whatever
// it held in memory. It needs control-plane.
type RestartController struct{ Controller }

// Do changes nothing if the controller is already stopped.
func (s *StopController) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	return s.setStopped(ctx, arm, true)
}

// Do changes nothing if the controller is running.
func (s *StartController) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	return s.setStopped(ctx, arm, false)
}

// Do returns once the new process is ready.
func (s *RestartController) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	if _, err := s.setStopped(ctx, arm, true); err != nil {
		return nil, err
	}
	return s.setStopped(ctx, arm, false)
}

// stoppedByName says whether each controller that a step has touched is stopped.
type stoppedByName map[string]bool

func (c *Controller) setStopped(ctx context.Context, arm *step.Arm, stopped bool) ([]string, error) {
	controllers, err := arm.Controllers()
	if err != nil {
		return nil, err
	}
	state := step.State[stoppedByName](arm)
	was, known := state[c.Name]
	if was == stopped {
		return nil, nil
	}
	verb, act := "start", controllers.Start
	if stopped {
		verb, act = "stop", controllers.Stop
	}
	if err := act(ctx, c.Name); err != nil {
		return nil, fmt.Errorf("%s %s: %w", verb, c.Name, err)
	}
	state[c.Name] = stopped
	if !known {
		// A cluster that outlives the arm needs its controllers to clean up.
		arm.Defer(func(ctx context.Context) error {
			_, err := c.setStopped(ctx, arm, false)
			return err
		})
	}
	return []string{c.Name}, nil
}
