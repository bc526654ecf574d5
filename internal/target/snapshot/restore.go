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

// ErrChanged means that something of the inventory is changed or gone, which
// Restore does not put back.
var ErrChanged = errors.New("part of the cluster itself was changed")

// settleRounds is how often a change is seen before it counts. Controllers take
// some back by themselves, as with an aggregated role.
const settleRounds = 3

// Restore deletes whatever has appeared since the inventory, and returns once
// it is gone. It strips finalizers, whose controllers have ended with their arm.
func (inv *Snapshot) Restore(ctx context.Context) error {
	var last error
	var extra []object
	for round, changes := 0, 0; ; round++ {
		var err error
		// What holds the rest up may be of a kind that the last survey did not find.
		if extra, err = inv.stillThere(ctx, extra); err != nil || len(extra) == 0 || round%30 == 0 {
			extra, err = inv.survey(ctx)
		}
		if len(extra) > 0 {
			err = errors.Join(inv.remove(ctx, extra), fmt.Errorf("%d objects remain, such as %s", len(extra), extra[0]))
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

// gatekeepers are the kinds that could refuse, or fail, the removal of the rest.
func gatekeepers() []schema.GroupVersionResource {
	admission := schema.GroupVersion{Group: "admissionregistration.k8s.io", Version: "v1"}
	return []schema.GroupVersionResource{
		admission.WithResource("validatingadmissionpolicybindings"),
		admission.WithResource("mutatingadmissionpolicybindings"),
		admission.WithResource("validatingwebhookconfigurations"),
		admission.WithResource("mutatingwebhookconfigurations"),
		{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
	}
}

// stillThere lists only the kinds of the objects that are on their way out, and
// so leaves a slow API server its time for deleting them.
func (inv *Snapshot) stillThere(ctx context.Context, going []object) ([]object, error) {
	resources := map[schema.GroupVersionResource]bool{}
	for _, o := range going {
		resources[o.resource] = true
	}
	all, err := listAll(ctx, inv.client, slices.Collect(maps.Keys(resources)))
	return slices.DeleteFunc(all, func(o object) bool { return !inv.isExtra(o) }), err
}

// survey lists every kind, and returns what has to go. If nothing has, it fails
// unless all of the inventory is as it was.
func (inv *Snapshot) survey(ctx context.Context) ([]object, error) {
	first, err := listAll(ctx, inv.client, gatekeepers())
	if err != nil {
		return nil, err
	}
	if err := inv.remove(ctx, slices.DeleteFunc(first, inv.knows)); err != nil {
		return nil, err
	}
	all, err := list(ctx, inv.client)
	if err != nil {
		return nil, err
	}
	missing := maps.Clone(inv.objects)
	var extra []object
	for _, o := range all {
		switch was, known := inv.objects[o.GetUID()]; {
		case known && was.digest == o.digest():
			delete(missing, o.GetUID())
		case inv.isExtra(o):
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

func (inv *Snapshot) isExtra(o object) bool {
	return !inv.knows(o) && (inv.inNewNamespace(o) || !o.managed())
}

func (inv *Snapshot) knows(o object) bool {
	_, known := inv.objects[o.GetUID()]
	return known
}

func (inv *Snapshot) inNewNamespace(o object) bool {
	return o.GetNamespace() != "" && !inv.namespaces[o.GetNamespace()]
}

func (inv *Snapshot) remove(ctx context.Context, objects []object) error {
	var removing errgroup.Group
	removing.SetLimit(8)
	for _, o := range objects {
		removing.Go(func() error {
			client := inv.client.Dynamic.Resource(o.resource).Namespace(o.GetNamespace())
			if err := inv.advance(ctx, client, o); err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("remove %s: %w", o, err)
			}
			return nil
		})
	}
	return removing.Wait()
}

func (inv *Snapshot) advance(ctx context.Context, client dynamic.ResourceInterface, o object) error {
	merge := func(patch string) error {
		_, err := client.Patch(ctx, o.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		return err
	}
	now := func() error {
		return client.Delete(ctx, o.GetName(), metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	}
	going := o.GetDeletionTimestamp() != nil
	switch {
	case o.GetKind() == "CustomResourceDefinition":
		if going { // its finalizer is the API server's, which deletes the objects first
			return nil
		}
		if err := merge(`{"spec":{"conversion":{"strategy":"None","webhook":null}}}`); err != nil {
			return err
		}
		return now()
	case going && len(o.GetFinalizers()) > 0:
		return merge(`{"metadata":{"finalizers":null}}`)
	case going && o.GetKind() == "Pod": // its kubelet may be gone
		return now()
	case going || inv.inNewNamespace(o): // it goes with its namespace
		return nil
	}
	return now()
}
