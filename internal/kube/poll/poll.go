// Package poll repeats an attempt until it succeeds, and reports why it did not.
package poll

import (
	"context"
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// grace lets an attempt that is under way at the deadline finish, so that the
// error says what was wrong and not just that time ran out.
const grace = time.Minute

// Until calls try until it returns nil. After within, it returns try's last
// error. The pauses start at every and grow, so that a long wait leaves a slow
// API server time for its work.
func Until(ctx context.Context, every, within time.Duration, try func(context.Context) error) error {
	polling, stopPolling := context.WithTimeout(ctx, within)
	defer stopPolling()
	trying, stopTrying := context.WithTimeout(ctx, within+grace)
	defer stopTrying()

	var last error
	pauses := wait.Backoff{Duration: every, Factor: 1.1, Cap: max(every, 2*time.Second), Steps: math.MaxInt}
	err := pauses.DelayFunc().Until(polling, true, true, func(context.Context) (bool, error) {
		last = try(trying)
		return last == nil, nil
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("after %s, %w", within, last)
	}
	return err
}
