package poll

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestUntil(t *testing.T) {
	notReady := errors.New("not ready")
	for name, c := range map[string]struct {
		try  func(ctx context.Context, attempt int, interrupt func()) error
		want error
	}{
		"success on the third attempt": {func(_ context.Context, attempt int, _ func()) error {
			if attempt < 3 {
				return notReady
			}
			return nil
		}, nil},
		"the last error at the deadline": {func(context.Context, int, func()) error { return notReady }, notReady},
		"an attempt that passes the deadline": {func(ctx context.Context, _ int, _ func()) error {
			<-time.After(11 * time.Second)
			return ctx.Err()
		}, nil},
		"an attempt that hangs": {func(ctx context.Context, _ int, _ func()) error { <-ctx.Done(); return ctx.Err() }, context.DeadlineExceeded},
		"an interrupt":          {func(_ context.Context, _ int, interrupt func()) error { interrupt(); return notReady }, context.Canceled},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			attempt := 0
			err := Until(ctx, time.Second, 10*time.Second, func(ctx context.Context) error { attempt++; return c.try(ctx, attempt, interrupt) })
			if !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
		})
	}
}
