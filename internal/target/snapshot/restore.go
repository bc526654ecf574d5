package snapshot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// ErrChanged means that an object in the snapshot was changed or deleted, which Restore cannot undo.
var ErrChanged = errors.New("part of the cluster itself was changed")

// settleRounds is how many rounds must see a change before it is an error. Controllers
// revert some changes themselves, as with an aggregated role.
const settleRounds = 3

// Restore deletes every object created since the snapshot, and returns once they are
// gone. It removes finalizers, because their controllers stopped when the arm ended.
func (snap *Snapshot) Restore(ctx context.Context) error {
	var last error
	var extra []object
	for round, changes := 0, 0; ; round++ {
		var err error
		// List every kind again now and then: a deletion may be blocked by a kind that the
		// last listing did not find.
		if extra, err = snap.stillThere(ctx, extra); err != nil || len(extra) == 0 || round%30 == 0 {
			extra, err = snap.findExtra(ctx)
		}
		if len(extra) > 0 {
			err = errors.Join(snap.remove(ctx, extra), fmt.Errorf("%d objects remain, such as %s", len(extra), extra[0]))
		}
		if errors.Is(err, ErrChanged) {
			changes++
		}
		if err == nil || changes == settleRounds {
			return err
		}
		if ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return errors.Join(last, context.Cause(ctx))
		case <-time.After(time.Second):
		}
	}
}

// blockingKinds are the kinds to delete first, because they can block the deletion of other objects.
func blockingKinds() []schema.GroupVersionResource {
	admission := schema.GroupVersion{Group: "admissionregistration.k8s.io", Version: "v1"}
	return []schema.GroupVersionResource{
		admission.WithResource("validatingadmissionpolicybindings"),
		admission.WithResource("mutatingadmissionpolicybindings"),
		admission.WithResource("validatingwebhookconfigurations"),
		admission.WithResource("mutatingwebhookconfigurations"),
		{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
	}
}

// stillThere returns the extra objects that remain. It lists only the kinds being
// deleted, to keep the load on a slow API server low.
func (snap *Snapshot) stillThere(ctx context.Context, deleting []object) ([]object, error) {
	resources := map[schema.GroupVersionResource]bool{}
	for _, o := range deleting {
		resources[o.resource] = true
	}
	all, err := listAll(ctx, snap.client, slices.Collect(maps.Keys(resources)))
	return slices.DeleteFunc(all, func(o object) bool { return !snap.isExtra(o) }), err
}

// findExtra lists every kind, and returns the objects to delete. If there are none, it
// returns ErrChanged unless every object in the snapshot is unchanged.
func (snap *Snapshot) findExtra(ctx context.Context) ([]object, error) {
	first, err := listAll(ctx, snap.client, blockingKinds())
	if err != nil {
		return nil, err
	}
	if err := snap.remove(ctx, slices.DeleteFunc(first, snap.knows)); err != nil {
		return nil, err
	}
	all, err := list(ctx, snap.client)
	if err != nil {
		return nil, err
	}
	missing := maps.Clone(snap.objects)
	var extra []object
	for _, o := range all {
		switch was, known := snap.objects[o.GetUID()]; {
		case known && was.digest == o.digest():
			delete(missing, o.GetUID())
		case snap.isExtra(o):
			extra = append(extra, o)
		}
	}
	if len(extra) == 0 && len(missing) > 0 {
		var names []string
		for _, was := range missing {
			names = append(names, was.name)
		}
		slices.Sort(names)
		return nil, fmt.Errorf("%w: %s", ErrChanged, strings.Join(names[:min(5, len(names))], ", "))
	}
	return extra, nil
}

func (snap *Snapshot) isExtra(o object) bool {
	return !snap.knows(o) && (snap.inNewNamespace(o) || !o.managed())
}

func (snap *Snapshot) knows(o object) bool {
	_, known := snap.objects[o.GetUID()]
	return known
}

func (snap *Snapshot) inNewNamespace(o object) bool {
	return o.GetNamespace() != "" && !snap.namespaces[o.GetNamespace()]
}

func (snap *Snapshot) remove(ctx context.Context, objects []object) error {
	var removing errgroup.Group
	removing.SetLimit(8)
	for _, o := range objects {
		removing.Go(func() error {
			client := snap.client.Dynamic.Resource(o.resource).Namespace(o.GetNamespace())
			if err := snap.continueDeletion(ctx, client, o); err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("remove %s: %w", o, err)
			}
			return nil
		})
	}
	return removing.Wait()
}

func (snap *Snapshot) continueDeletion(ctx context.Context, client dynamic.ResourceInterface, o object) error {
	merge := func(patch string) error {
		_, err := client.Patch(ctx, o.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		return err
	}
	deleteNow := func() error {
		return client.Delete(ctx, o.GetName(), metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	}
	deleting := o.GetDeletionTimestamp() != nil
	switch {
	case o.GetKind() == "CustomResourceDefinition":
		if deleting { // its finalizer is the API server's, which deletes the objects first
			return nil
		}
		if err := merge(`{"spec":{"conversion":{"strategy":"None","webhook":null}}}`); err != nil {
			return err
		}
		return deleteNow()
	case deleting && len(o.GetFinalizers()) > 0:
		return merge(`{"metadata":{"finalizers":null}}`)
	case deleting && o.GetKind() == "Pod": // its kubelet may be gone
		return deleteNow()
	case deleting || snap.inNewNamespace(o): // it goes with its namespace
		return nil
	}
	return deleteNow()
}
