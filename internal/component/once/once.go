// Package once shares slow work, such as a build, between the arms of a run.
package once

import (
	"context"
	"sync"
)

// Map remembers one result for each key. Its zero value is ready for use.
type Map[K comparable, V any] struct {
	mu      sync.Mutex
	results map[K]*result[V]
}

type result[V any] struct {
	turn  chan struct{}
	done  bool
	value V
	err   error
}

// Do returns the result for key, calling work if there is none yet. A failure is
// remembered too, unless ctx had ended: then the next caller starts afresh.
func (m *Map[K, V]) Do(ctx context.Context, key K, work func() (V, error)) (value V, err error) {
	m.mu.Lock()
	if m.results == nil {
		m.results = map[K]*result[V]{}
	}
	r := m.results[key]
	if r == nil {
		r = &result[V]{turn: make(chan struct{}, 1)}
		m.results[key] = r
	}
	m.mu.Unlock()

	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
	if !r.done {
		r.value, r.err = work()
		r.done = r.err == nil || ctx.Err() == nil
	}
	return r.value, r.err
}
