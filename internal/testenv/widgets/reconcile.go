package main

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
)

const finalizer = "example.com/secret"

type object = unstructured.Unstructured

// reconcile reads from the API server itself. Its caches only wake it.
func (o *operator) reconcile(ctx context.Context, name string) error {
	widget, err := o.widgets.Get(ctx, name, metav1.GetOptions{})
	switch {
	case err != nil:
		return unless(apierrors.IsNotFound, err)
	case widget.GetDeletionTimestamp() != nil:
		return o.finalize(ctx, widget)
	case len(widget.GetFinalizers()) == 0:
		widget.SetFinalizers([]string{finalizer})
		if widget, err = o.widgets.Update(ctx, widget, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	isNew, err := o.ensureColor(ctx, widget)
	if err == nil && (isNew || o.bug != assumesAllOrNone) {
		err = o.ensureSecret(ctx, widget)
	}
	if err != nil {
		return err
	}
	parts, err := o.ensureParts(ctx, widget)
	if err != nil {
		return err
	}
	return o.report(ctx, widget, parts)
}

func unless(harmless func(error) bool, err error) error {
	if harmless(err) {
		return nil
	}
	return err
}

func (o *operator) finalize(ctx context.Context, widget *object) error {
	if err := unless(apierrors.IsNotFound, o.secrets.Delete(ctx, widget.GetName(), metav1.DeleteOptions{})); err != nil && o.bug != dropsError {
		return err
	}
	widget.SetFinalizers(nil)
	_, err := o.widgets.Update(ctx, widget, metav1.UpdateOptions{})
	return unless(apierrors.IsNotFound, err)
}

func ownedConfigMap(widget *object, role string) *object {
	u := &object{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap"}}
	u.SetLabels(map[string]string{"widget": widget.GetName(), "role": role})
	u.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(widget, widget.GroupVersionKind())})
	return u
}

func (o *operator) ensureColor(ctx context.Context, widget *object) (isNew bool, err error) {
	color, _, _ := unstructured.NestedString(widget.Object, "spec", "color")
	want := ownedConfigMap(widget, "color")
	want.SetName(widget.GetName() + "-color")
	want.Object["data"] = map[string]any{"color": color}
	have, err := o.configMaps.Get(ctx, want.GetName(), metav1.GetOptions{})
	if isNew = apierrors.IsNotFound(err); isNew {
		_, err = o.configMaps.Create(ctx, want, metav1.CreateOptions{})
	} else if err == nil && (!reflect.DeepEqual(have.Object["data"], want.Object["data"]) || !metav1.IsControlledBy(have, widget)) {
		want.SetResourceVersion(have.GetResourceVersion())
		_, err = o.configMaps.Update(ctx, want, metav1.UpdateOptions{})
	}
	return isNew, err
}

func (o *operator) ensureSecret(ctx context.Context, widget *object) error {
	secret := &object{Object: map[string]any{"apiVersion": "v1", "kind": "Secret", "stringData": map[string]any{"password": rand.String(20)}}}
	secret.SetName(widget.GetName())
	_, err := o.secrets.Get(ctx, secret.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = o.secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else if err == nil && o.bug == rotatesAtStart && !o.rotated[secret.GetName()] {
		_, err = o.secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	o.rotated[secret.GetName()] = err == nil
	return err
}

func (o *operator) parts(ctx context.Context, widget *object) (names []string, err error) {
	var all []object
	if o.bug == trustsCache {
		for _, cached := range o.configMapCache.GetStore().List() {
			all = append(all, *cached.(*object))
		}
	} else if list, err := o.configMaps.List(ctx, metav1.ListOptions{}); err == nil {
		all = list.Items
	} else {
		return nil, err
	}
	for _, u := range all {
		if u.GetLabels()["role"] == "part" && metav1.IsControlledBy(&u, widget) {
			names = append(names, u.GetName())
		}
	}
	return slices.Sorted(slices.Values(names)), nil
}

func (o *operator) ensureParts(ctx context.Context, widget *object) ([]string, error) {
	size, _, _ := unstructured.NestedInt64(widget.Object, "spec", "size")
	parts, err := o.parts(ctx, widget)
	for err == nil && len(parts) > int(size) {
		err = unless(apierrors.IsNotFound, o.configMaps.Delete(ctx, parts[0], metav1.DeleteOptions{}))
		parts = parts[1:]
	}
	for err == nil && len(parts) < int(size) {
		var name string
		name, err = o.createPart(ctx, widget)
		if err != nil && o.bug == repeatsCreate || errors.Is(err, context.DeadlineExceeded) {
			name, err = o.createPart(ctx, widget)
		}
		parts = append(parts, name)
	}
	return slices.Sorted(slices.Values(parts)), err
}

func (o *operator) createPart(ctx context.Context, widget *object) (string, error) {
	if o.bug == repeatsSlowCreate {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 8*time.Second)
		defer cancel()
	}
	part := ownedConfigMap(widget, "part")
	part.SetGenerateName(widget.GetName() + "-")
	part, err := o.configMaps.Create(ctx, part, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	if o.bug == trustsCache {
		// It waits a while for its cache, and then goes on regardless.
		_ = wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, 600*time.Millisecond, true, func(context.Context) (bool, error) {
			_, cached, err := o.configMapCache.GetStore().Get(part)
			return cached, err
		})
	}
	return part.GetName(), nil
}

// report writes a status with a time and a random value in it, as real ones have.
func (o *operator) report(ctx context.Context, widget *object, parts []string) error {
	have, _, _ := unstructured.NestedMap(widget.Object, "status")
	reported, _, _ := unstructured.NestedStringSlice(widget.Object, "status", "parts")
	if have["observedGeneration"] == widget.GetGeneration() && slices.Equal(reported, parts) && o.bug != countsReconciles {
		return nil
	}
	status := map[string]any{"observedGeneration": widget.GetGeneration(), "parts": parts, "revision": rand.String(8), "updatedAt": time.Now().UTC().Format(time.RFC3339)}
	patch, err := json.Marshal(map[string]any{"status": status})
	if err != nil {
		return err
	}
	write := func() error {
		_, err := o.widgets.Patch(ctx, widget.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		return unless(apierrors.IsNotFound, err)
	}
	if o.bug != writesInBackground {
		return write()
	}
	go func() {
		if write() != nil {
			o.queue.AddRateLimited(widget.GetName())
		}
	}()
	return nil
}
