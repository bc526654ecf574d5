package once_test

import (
	"context"
	"errors"
	"testing"

	"github.com/relapse/relapse/internal/component/once"
)

func TestAFailureIsRememberedButAnInterruptionIsNot(t *testing.T) {
	var m once.Map[string, int]
	ctx, cancel := context.WithCancel(t.Context())
	_, _ = m.Do(ctx, "key", func() (int, error) {
		cancel()
		return 0, ctx.Err()
	})
	broken := errors.New("broken")
	for _, work := range []error{broken, nil} {
		if _, err := m.Do(t.Context(), "key", func() (int, error) { return 0, work }); !errors.Is(err, broken) {
			t.Errorf("got %v, want %v", err, broken)
		}
	}
}

func TestAWaiterCanGiveUp(t *testing.T) {
	var m once.Map[string, int]
	_, _ = m.Do(t.Context(), "key", func() (int, error) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := m.Do(ctx, "key", func() (int, error) { return 0, nil }); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		return 1, nil
	})
}
