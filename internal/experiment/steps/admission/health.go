package admission

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
)

// health is how a served webhook answers. The zero value answers at once.
type health struct {
	down  bool
	delay time.Duration
	// called is set by the first call that finds the webhook stopped or slow.
	called *atomic.Bool
}

// healthByName holds the health of each served webhook.
type healthByName map[string]*atomic.Value

// StopWebhook takes a served webhook down and leaves its configuration, so its failure
// policy decides whether each request is allowed.
type StopWebhook struct {
	// Name is the name given to serveWebhook.
	Name string `json:"name"`
}

// Do makes the webhook drop every call.
func (s *StopWebhook) Do(_ context.Context, arm *step.Arm) ([]string, error) {
	return setHealth(arm, s.Name, health{down: true})
}

// SlowWebhook makes a served webhook answer late. Past the webhook's timeout,
// its failure policy decides.
type SlowWebhook struct {
	// Name is the name given to serveWebhook.
	Name string `json:"name"`
	// Delay is how long each call waits for its answer.
	Delay world.Duration `json:"delay"`
}

// Do delays the calls that start from now on.
func (s *SlowWebhook) Do(_ context.Context, arm *step.Arm) ([]string, error) {
	delay := arm.Duration(s.Delay)
	if delay == 0 {
		return nil, errors.New("a delay of 0 has no effect; use restoreWebhook to end a delay")
	}
	return setHealth(arm, s.Name, health{delay: delay})
}

// RestoreWebhook undoes stopWebhook and slowWebhook.
type RestoreWebhook struct {
	// Name is the name given to serveWebhook.
	Name string `json:"name"`
}

// Do makes the webhook answer at once.
func (s *RestoreWebhook) Do(_ context.Context, arm *step.Arm) ([]string, error) {
	return setHealth(arm, s.Name, health{})
}

func setHealth(arm *step.Arm, name string, to health) ([]string, error) {
	current, served := step.State[healthByName](arm)[name]
	if !served {
		return nil, fmt.Errorf("no earlier serveWebhook step is named %q; to stop a webhook that runs in the cluster, patch its Deployment to 0 replicas", name)
	}
	if was, _ := current.Load().(health); was.down == to.down && was.delay == to.delay {
		return nil, nil
	}
	if to != (health{}) {
		to.called = &atomic.Bool{}
		arm.AwaitHit(step.Hit{Name: "the fault of the webhook " + name, Happened: func(context.Context) (bool, error) { return to.called.Load(), nil }})
	}
	current.Store(to)
	return []string{"webhook " + name}, nil
}
