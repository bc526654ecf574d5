package observe

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/internal/target/world"
)

// poller reads a selection that has no watch.
type poller struct {
	// read also says whether it was refused at first, and had to wait and try again.
	read  func(context.Context) (items []unstructured.Unstructured, retried bool, err error)
	every time.Duration
	// cumulative says that each read shows all that has happened so far, as a log
	// does, so that a late one misses nothing.
	cumulative bool
}

// poller returns the way to read a selection that is not of Kubernetes objects.
func (s Selection) poller(scope world.Scope) (poller, error) {
	if s.Step != "" {
		return poller{every: tick, cumulative: true, read: func(context.Context) ([]unstructured.Unstructured, bool, error) {
			return s.readStep(scope), false, nil
		}}, nil
	}
	client, err := scope.Azure()
	if err != nil {
		return poller{}, err
	}
	return poller{every: client.PollEvery(), read: func(ctx context.Context) ([]unstructured.Unstructured, bool, error) {
		var retried atomic.Bool
		observed := client.Observed(func(_, _ string, status int) {
			if status == 0 || status >= http.StatusRequestTimeout {
				retried.Store(true)
			}
		})
		scope := scope
		scope.Azure = func() (*azure.Client, error) { return observed, nil }
		items, _, err := s.read(ctx, scope)
		return items, retried.Load(), err
	}}, nil
}

// poll is one answer.
type poll struct {
	items []unstructured.Unstructured
	ended time.Time
	// pause is how long to wait before the next.
	pause time.Duration
}

func (o *Observer) keepPolling(ctx context.Context, f *feed) error {
	for {
		f.reading.Lock()
		pause := f.lastPoll.pause
		f.reading.Unlock()
		if !sleep(ctx, pause) {
			return nil
		}
		if err := o.poll(ctx, f); err != nil {
			return err
		}
	}
}

func (o *Observer) poll(ctx context.Context, f *feed) error {
	switch {
	case f.program() != "":
		return o.pollProgram(f)
	case f.asks():
		return o.pollQuestion(ctx, f)
	}
	p, err := f.poller(o.scope)
	if err != nil {
		return err
	}
	f.reading.Lock()
	defer f.reading.Unlock()
	since, last := time.Now(), f.lastPoll
	items, retried, err := p.read(ctx)
	if err != nil {
		return err
	}
	// A long list is read less often, so that reading stays a small part of the load.
	f.lastPoll = poll{items, time.Now(), max(p.every, min(4*time.Since(since), 10*p.every))}
	first := last.ended.IsZero()
	var entries []judge.Entry
	if unread := time.Since(last.ended); !first && !p.cumulative && unread > last.pause+p.tolerance(retried, o.scope.Timing) {
		entries = append(entries, judge.Entry{Event: judge.Gap, Source: f.source, Text: fmt.Sprintf("its poll of %s got no answer for %.1fs", f, unread.Seconds())})
	}
	if first || !reflect.DeepEqual(items, last.items) {
		entries = append(entries, listed(f, items, ""))
	}
	o.record(append(entries, judge.Entry{Event: judge.CaughtUp, Source: f.source, Since: since})...)
	return nil
}

// tolerance is how late an answer may be before the wait for it counts as a gap.
// One that is merely slow, as on a busy machine, gets longer than one that was throttled.
func (p poller) tolerance(retried bool, timing world.Timing) time.Duration {
	if retried {
		return max(p.every, 500*time.Millisecond)
	}
	return max(5*p.every, timing.Of("4s"))
}
