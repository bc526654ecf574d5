package controllers

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/kube"
)

// writer is a running startWriter loop. Only one goroutine at a time uses it.
type writer struct {
	*StartWriter
	arm      *step.Arm
	of       observe.Selection
	resource kube.Resource
	// body is the merge patch, or the object.
	body   []byte
	copies map[types.UID]*unstructured.Unstructured

	writes      int
	lastRefusal string
}

func newWriter(ctx context.Context, arm *step.Arm, s *StartWriter) (_ *writer, err error) {
	r := &writer{StartWriter: s, arm: arm, of: s.selection(), copies: map[types.UID]*unstructured.Unstructured{}}
	if r.resource, err = r.of.Resource(ctx, step.Scope(arm)); err != nil {
		return nil, err
	}
	body := s.Merge
	if s.Object != nil {
		body = s.Object
		if r.resource.Namespaced && r.of.Namespace == "" {
			if r.of.Namespace, err = arm.Namespace(ctx); err != nil {
				return nil, err
			}
		}
	}
	if r.body, err = json.Marshal(body); err != nil || !s.Stale {
		return r, err
	}
	objects, err := r.of.List(ctx, step.Scope(arm))
	for _, o := range objects {
		r.copies[o.GetUID()] = &o
	}
	return r, err
}

func (r *writer) run(ctx context.Context, pause time.Duration) {
	defer func() { r.arm.Logf("the writer %s ends; writes that changed something: %d", r.Name, r.writes) }()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		// Fail the arm: a writer that stopped silently would make the guard look effective.
		if _, _, err := r.round(ctx); err != nil && ctx.Err() == nil {
			r.arm.Fail(fmt.Errorf("the writer %s: %w", r.Name, err))
			return
		}
	}
}

// round writes once to each object that needs it. refusal is a failed write, which a
// later round retries. err means that retrying cannot help.
func (r *writer) round(ctx context.Context) (targets int, refusal, err error) {
	objects, err := r.of.List(ctx, step.Scope(r.arm))
	if err != nil {
		return 0, nil, err
	}
	if len(objects) == 0 && r.Object != nil {
		return 1, r.record(ctx, r.of.Name, r.apply(ctx, "")), nil
	}
	for _, live := range objects {
		if r.Unless != nil {
			if skip, err := r.Unless.Matches(ctx, live.Object, nil); err != nil {
				return 0, nil, fmt.Errorf("unless, on %s: %w", live.GetName(), err)
			} else if skip {
				continue
			}
		}
		refusal = cmp.Or(refusal, r.record(ctx, live.GetName(), r.write(ctx, &live)))
	}
	return len(objects), refusal, nil
}

// record logs a failed write, unless it repeats the last failure, and ignores conflicts.
func (r *writer) record(ctx context.Context, name string, err error) error {
	if err == nil || ctx.Err() != nil || apierrors.IsConflict(err) {
		return nil
	}
	err = fmt.Errorf("the writer %s, on %s/%s: %w", r.Name, r.of.Kind, name, err)
	if err.Error() != r.lastRefusal {
		r.lastRefusal = err.Error()
		r.arm.Logf("%v", err)
	}
	return err
}

func (r *writer) write(ctx context.Context, live *unstructured.Unstructured) error {
	if r.Object != nil {
		return r.apply(ctx, live.GetResourceVersion())
	}
	if stale := r.copies[live.GetUID()]; stale != nil {
		err := r.overwrite(ctx, stale, live)
		if !apierrors.IsConflict(err) {
			delete(r.copies, live.GetUID())
		}
		return err
	}
	before, after, err := r.merged(live)
	if err != nil || jsonpatch.Equal(before, after) {
		return err
	}
	written, err := r.client(live.GetNamespace()).Patch(ctx, live.GetName(), types.MergePatchType, r.body, metav1.PatchOptions{FieldManager: r.Name})
	return r.count(live.GetResourceVersion(), written, err)
}

func (r *writer) apply(ctx context.Context, version string) error {
	written, err := r.client(r.of.Namespace).Patch(ctx, r.of.Name, types.ApplyPatchType, r.body, metav1.PatchOptions{FieldManager: r.Name, Force: new(true)})
	return r.count(version, written, err)
}

// overwrite writes the stale copy with the live resourceVersion. That bypasses
// conflict detection even for kinds that require a resourceVersion.
func (r *writer) overwrite(ctx context.Context, stale, live *unstructured.Unstructured) error {
	_, after, err := r.merged(stale)
	if err != nil {
		return err
	}
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(after); err != nil {
		return err
	}
	object.SetResourceVersion(live.GetResourceVersion())
	object.SetManagedFields(nil)
	written, err := r.client(live.GetNamespace()).Update(ctx, &object, metav1.UpdateOptions{FieldManager: r.Name})
	return r.count(live.GetResourceVersion(), written, err)
}

func (r *writer) merged(object *unstructured.Unstructured) (before, after []byte, err error) {
	if before, err = object.MarshalJSON(); err == nil {
		after, err = jsonpatch.MergePatch(before, r.body)
	}
	return before, after, err
}

func (r *writer) count(version string, written *unstructured.Unstructured, err error) error {
	if err == nil && written.GetResourceVersion() != version {
		if r.writes++; r.writes == 1 {
			r.arm.Logf("the writer %s changed %s/%s", r.Name, r.of.Kind, written.GetName())
		}
	}
	return err
}

func (r *writer) client(namespace string) dynamic.ResourceInterface {
	return step.Kube(r.arm).In(r.resource, namespace)
}
