package generic

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/relapse/relapse/internal/component/child"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
)

// Start starts a program that keeps running, such as your own controller. It
// is logged, and stopped with the arm. An earlier exit is an error.
type Start struct {
	Program
	// Ready is a check that holds once the program is at work. Its within is
	// two minutes by default.
	Ready observe.Probe `json:"ready"`
}

// Do returns once the program is ready.
func (s *Start) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	spec, log, err := s.spec(ctx, arm, "start")
	if err != nil {
		return nil, err
	}
	process, err := child.Start(spec)
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	var stopping atomic.Bool
	var watching sync.WaitGroup
	watching.Go(func() {
		if err := process.Wait(); !stopping.Load() {
			if err == nil {
				err = errors.New("exit status 0")
			}
			arm.Fail(fmt.Errorf("%s exited before the arm ended: %w", s, err))
		}
	})
	arm.Defer(func(context.Context) error {
		stopping.Store(true)
		process.Stop(3 * time.Second)
		watching.Wait()
		return log.Close()
	})
	if err := s.Ready.Wait(ctx, step.Scope(arm), "2m"); err != nil {
		return nil, fmt.Errorf("%s is not ready: %w", s, err)
	}
	return []string{s.String()}, nil
}
