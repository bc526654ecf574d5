package observe

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/internal/target/world"
)

const (
	beatEvery = judge.MaxSilence / 3
	// longestOutage is how long the API server may go without answering.
	longestOutage world.Duration = "3m"
	probeTimeout                 = 10 * time.Second
)

func (o *Observer) keepTime(ctx context.Context) error {
	for sleep(ctx, tick) {
		var wanted bool
		o.locked(func() {
			wanted = slices.ContainsFunc(o.checks, func(t *tracked) bool { return o.judge.Progress(t.index).WantsTick })
			o.wake()
		})
		if wanted {
			o.record(judge.Entry{Event: judge.Tick})
		}
	}
	return nil
}

// heartbeat vouches for the time in which both relapse and the API server were
// running. No other time counts towards a window: a cluster that cannot write
// cannot come right, and nothing is seen of it meanwhile.
func (o *Observer) heartbeat(ctx context.Context) error {
	watches := slices.ContainsFunc(o.feeds, (*feed).watched)
	for failingSince := (time.Time{}); sleep(ctx, beatEvery); {
		var err error
		if watches {
			err = o.probe(ctx)
		}
		switch limit := o.scope.Timing.Of(longestOutage); {
		case err == nil:
			failingSince = time.Time{}
			o.record(judge.Entry{Event: judge.Heartbeat})
		case failingSince.IsZero():
			failingSince = time.Now()
		case time.Since(failingSince) > limit:
			return fmt.Errorf("the API server has not answered for %s: %w", limit, err)
		}
	}
	return nil
}

// probe makes a read that goes through to etcd. A refusal is an answer too.
func (o *Observer) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := o.scope.Kube.Typed.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Code < http.StatusTooManyRequests {
		return nil
	}
	return err
}

// readOnDemand makes the fresh reads that the judge asks for.
func (o *Observer) readOnDemand(ctx context.Context) error {
	for {
		var feeds []*feed
		err := o.await(ctx, func(now time.Duration) bool {
			for _, t := range o.checks {
				if o.status(t, now).WantsRead {
					feeds = append(feeds, t.feeds...)
				}
			}
			return len(feeds) > 0
		})
		started := time.Now()
		if err == nil {
			err = o.catchUp(ctx, feeds)
		}
		// On a busy cluster there is always something to ask for.
		if err != nil || !sleep(ctx, max(beatEvery, 4*time.Since(started))) {
			return err
		}
	}
}
