// Package teardown takes things down in the reverse of the order they were made.
package teardown

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// Stack is what is left to take down. Its zero value is empty.
type Stack struct {
	mu    sync.Mutex
	steps []func(context.Context) error
}

// Add pushes a step.
func (s *Stack) Add(step func(context.Context) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.steps = append(s.steps, step)
}

// Do pushes a step that cannot fail.
func (s *Stack) Do(step func()) {
	s.Add(func(context.Context) error { step(); return nil })
}

// Run runs every step once, the latest first, whatever the others return.
func (s *Stack) Run(ctx context.Context) (err error) {
	s.mu.Lock()
	steps := s.steps
	s.steps = nil
	s.mu.Unlock()
	for _, step := range slices.Backward(steps) {
		err = errors.Join(err, step(ctx))
	}
	return err
}
