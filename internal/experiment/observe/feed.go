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

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
)

// feed keeps a view current. The observer's lock guards its fields.
//
// An informer would not do: it hides a lost watch behind a new list, and the
// writes in between are just what a check must not miss.
type feed struct {
	*view
	// version is how far the watch has come.
	version string
	// watching is false while there is no watch, and so writes may be waiting.
	watching bool
	// gap says why writes may have been missed.
	gap string
	// initial is the number of objects at the start of the fault.
	initial int
	// polling keeps an older answer of ARM from overwriting a newer one.
	polling sync.Mutex
}

func (o *Observer) follow(ctx context.Context, f *feed) error {
	if f.Azure != "" {
		return o.followARM(ctx, f)
	}
	client, err := f.client(ctx, o.arm)
	if err != nil {
		return err
	}
	patience := o.arm.Duration(world.Reconcile)
	for failingSince := (time.Time{}); ctx.Err() == nil; {
		options := f.options()
		options.AllowWatchBookmarks = true
		o.locked(func() { options.ResourceVersion = f.version })
		stream, err := client.Watch(ctx, options)
		if err == nil {
			err = o.drain(f, stream)
		}
		switch {
		case err == nil:
			// The next watch resumes at the last version seen, so nothing is lost.
			failingSince = time.Time{}
		case apierrors.IsResourceExpired(err) || apierrors.IsGone(err):
			o.locked(func() { f.gap = fmt.Sprintf("its watch of %s had a gap: %v", f, err) })
			if err := o.relist(ctx, f); err != nil {
				return err
			}
		case failingSince.IsZero():
			failingSince = time.Now()
		case time.Since(failingSince) > patience:
			return fmt.Errorf("watch %s: %w", f, err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(tick):
		}
	}
	return nil
}

func (o *Observer) drain(f *feed, stream watch.Interface) error {
	defer stream.Stop()
	o.locked(func() { f.watching = true })
	defer o.locked(func() { f.watching = false })
	o.wake()
	for event := range stream.ResultChan() {
		item, ok := event.Object.(*unstructured.Unstructured)
		if event.Type == watch.Error || !ok {
			return apierrors.FromObject(event.Object)
		}
		step.Secrets(o.arm).Object(item.Object)
		o.locked(func() {
			f.version = item.GetResourceVersion()
			switch event.Type {
			case watch.Added, watch.Modified:
				o.deliver(f, []change{f.put(item.Object)})
			case watch.Deleted:
				o.deliver(f, []change{f.remove(item.Object)})
			}
		})
	}
	return nil
}

func (o *Observer) followARM(ctx context.Context, f *feed) error {
	az, _ := step.AzureClient(o.arm) // the first read went through it
	every := az.PollEvery()
	for pause := every; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		started := time.Now()
		if err := o.relist(ctx, f); err != nil {
			return err
		}
		// A long list is read less often, so that reading stays a small part of the load.
		pause = max(every, min(4*time.Since(started), 10*every))
	}
}

func (o *Observer) relist(ctx context.Context, f *feed) error {
	f.polling.Lock()
	defer f.polling.Unlock()
	items, version, err := f.read(ctx, o.arm)
	if err == nil {
		o.locked(func() {
			f.version = version
			o.deliver(f, f.replace(items))
		})
	}
	return err
}

// catchUp returns once the feed has delivered all that a fresh read shows. A
// watch that has gone silent therefore cannot pass for a quiet cluster. Nor can
// one that is refused: no read shows an object that has come and gone.
func (o *Observer) catchUp(ctx context.Context, f *feed) error {
	if f.Azure != "" {
		return o.relist(ctx, f)
	}
	items, version, err := f.read(ctx, o.arm)
	if err != nil {
		return err
	}
	var newest uint64
	listed := make(map[string]bool, len(items))
	for _, item := range items {
		newest = max(newest, number(item.GetResourceVersion()))
		listed[keyOf(item.Object)] = true
	}
	caughtUp := func() bool {
		return f.watching && number(f.version) >= newest && !slices.ContainsFunc(f.objects, func(held any) bool {
			return !listed[keyOf(held.(object))] && number(text(held.(object), "metadata", "resourceVersion")) <= number(version)
		})
	}
	deadline := time.Now().Add(o.arm.Duration(world.Reconcile))
	return o.await(ctx, func(now time.Time) bool {
		if !caughtUp() && now.After(deadline) {
			f.gap = fmt.Sprintf("its watch of %s fell behind the cluster", f)
			o.deliver(f, f.replace(items))
		}
		return f.gap != "" || caughtUp()
	})
}

func number(version string) uint64 {
	n, _ := strconv.ParseUint(version, 10, 64)
	return n
}
