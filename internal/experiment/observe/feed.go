package observe

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/internal/target/world"
)

// feed turns one selection into entries of the history. A Kubernetes selection
// is watched, and any other is polled: see poll.go.
//
// An informer would not do: it hides a lost watch behind a new list, and the
// writes in between are just what a check must not miss.
type feed struct {
	Selection
	source int
	// initial is the number of objects at the start of the fault.
	initial int

	// version is how far the watch has come.
	version string
	// watching is false while there is no watch, and so writes may be waiting.
	watching bool
	// listed is the version of the latest list. A watch that fell behind may yet deliver older writes.
	listed uint64

	// reading keeps the answer of an older read from overwriting a newer one. It
	// guards what follows.
	reading  sync.Mutex
	lastPoll poll
	// failure is why the last poll showed nothing, and empty if it did.
	failure string
	// earlierWrites counts the writes of a program from before the first poll.
	earlierWrites int
}

func (f *feed) watched() bool { return f.Kind != "" }

// canRunAway is false for a selection that is expected to grow without end.
func (f *feed) canRunAway() bool { return f.watched() || f.Azure != "" }

func (o *Observer) follow(ctx context.Context, f *feed) error {
	if !f.watched() {
		return o.keepPolling(ctx, f)
	}
	var failingSince time.Time
	for ctx.Err() == nil {
		err := o.watch(ctx, f)
		switch {
		case err == nil:
			// The next watch resumes at the last version seen, so nothing is lost.
			failingSince = time.Time{}
		case apierrors.IsResourceExpired(err) || apierrors.IsGone(err):
			if err := o.listAfterGap(ctx, f, fmt.Sprintf("its watch of %s had a gap: %v", f, err)); err != nil {
				return err
			}
		case failingSince.IsZero():
			failingSince = time.Now()
		case time.Since(failingSince) > o.scope.Timing.Of(world.Reconcile):
			return fmt.Errorf("watch %s: %w", f, err)
		}
		sleep(ctx, tick)
	}
	return nil
}

// watch returns when one watch has ended.
func (o *Observer) watch(ctx context.Context, f *feed) error {
	client, err := f.client(ctx, o.scope)
	if err != nil {
		return err
	}
	options := f.options()
	options.AllowWatchBookmarks = true
	o.locked(func() { options.ResourceVersion = f.version })
	stream, err := client.Watch(ctx, options)
	if err != nil {
		return err
	}
	defer stream.Stop()
	o.locked(func() { f.watching = true; o.wake() })
	defer o.locked(func() { f.watching = false })
	for event := range stream.ResultChan() {
		item, ok := event.Object.(*unstructured.Unstructured)
		if ctx.Err() != nil {
			return nil
		} else if event.Type == watch.Error || !ok {
			return apierrors.FromObject(event.Object)
		}
		var outdated bool
		if o.locked(func() { outdated = f.listed > 0 && number(item.GetResourceVersion()) <= f.listed }); outdated {
			continue
		}
		if event.Type != watch.Bookmark && !ofAnotherArm(o.scope, item) {
			o.scope.Secrets.Object(item.Object)
			entry := judge.Entry{Event: judge.Written, Source: f.source, Objects: []judge.Object{item.Object}, Version: number(item.GetResourceVersion())}
			if event.Type == watch.Deleted {
				entry.Event = judge.Deleted
			}
			o.record(entry)
		}
		o.locked(func() { f.version = item.GetResourceVersion(); o.wake() })
	}
	return nil
}

// list gives the judge all that the selection holds.
func (o *Observer) list(ctx context.Context, f *feed) error {
	if !f.watched() {
		return o.poll(ctx, f)
	}
	since := time.Now()
	items, version, err := f.read(ctx, o.scope)
	if err != nil {
		return err
	}
	o.locked(func() { f.version, f.listed = version, number(version) })
	o.record(listed(f, items, version), judge.Entry{Event: judge.CaughtUp, Source: f.source, Since: since, Version: number(version)})
	return nil
}

func (o *Observer) listAfterGap(ctx context.Context, f *feed, why string) error {
	o.record(judge.Entry{Event: judge.Gap, Source: f.source, Text: why})
	return o.list(ctx, f)
}

func listed(f *feed, items []unstructured.Unstructured, version string) judge.Entry {
	entry := judge.Entry{Event: judge.Listed, Source: f.source, Version: number(version)}
	for _, item := range items {
		entry.Objects = append(entry.Objects, item.Object)
	}
	return entry
}

// catchUp returns once each of the feeds has delivered all that a fresh read shows.
func (o *Observer) catchUp(ctx context.Context, feeds []*feed) error {
	for _, f := range o.feeds {
		catchUp := o.poll
		if f.watched() {
			catchUp = o.catchUpWatch
		}
		if !slices.Contains(feeds, f) {
			continue
		} else if err := catchUp(ctx, f); err != nil {
			return err
		}
	}
	return nil
}

// catchUpWatch keeps a watch that has gone silent from passing for a quiet
// cluster. Nor can one that is refused: no read shows an object that has come and gone.
func (o *Observer) catchUpWatch(ctx context.Context, f *feed) error {
	f.reading.Lock()
	defer f.reading.Unlock()
	since := time.Now()
	items, version, err := f.read(ctx, o.scope)
	if err != nil {
		return err
	}
	var deadline time.Duration
	var delivered bool
	shows := o.shows(f, items, number(version))
	o.locked(func() { deadline = o.now() + o.scope.Timing.Of(world.Reconcile) })
	err = o.await(ctx, func(now time.Duration) bool {
		delivered = f.watching && shows()
		return delivered || now > deadline
	})
	if err != nil {
		return err
	}
	if !delivered {
		return o.listAfterGap(ctx, f, fmt.Sprintf("its watch of %s fell behind the cluster", f))
	}
	o.record(judge.Entry{Event: judge.CaughtUp, Source: f.source, Since: since, Version: number(version)})
	return nil
}

// shows returns a test of whether the watch has delivered every write and
// deletion that a list shows. Call that under the lock.
func (o *Observer) shows(f *feed, items []unstructured.Unstructured, version uint64) func() bool {
	var newest uint64
	keys := make(map[string]bool, len(items))
	for _, item := range items {
		newest = max(newest, number(item.GetResourceVersion()))
		keys[judge.Key(item.Object)] = true
	}
	return func() bool {
		return number(f.version) >= newest && !slices.ContainsFunc(o.judge.Objects(f.source), func(held any) bool {
			object := unstructured.Unstructured{Object: held.(judge.Object)}
			return !keys[judge.Key(object.Object)] && number(object.GetResourceVersion()) <= version
		})
	}
}

// number is 0 for a resource version that is not one.
func number(version string) uint64 {
	n, _ := strconv.ParseUint(version, 10, 64)
	return n
}
