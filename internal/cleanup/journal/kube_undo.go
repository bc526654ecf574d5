package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/relapse/relapse/internal/text/nested"
)

// revertObject never waits: it returns errGoing, and is called again.
func (s *Scope) revertObject(ctx context.Context, batch []*entry) (did string, err error) {
	var changes []fields
	for _, e := range batch {
		touched, err := s.unseal(ctx, e.Kube)
		if err != nil {
			return "", err
		}
		changes = append(changes, touched)
	}
	e := batch[0]
	if e.Kube.Path == s.keyPath() && slices.ContainsFunc(s.pending(), func(e *entry) bool { return e.Kube != nil && e.Kube.Sealed != nil }) {
		return "", errors.New("it is the key to a Secret that has yet to be restored")
	}
	now, err := s.get(ctx, e.Kube.Path)
	if err != nil {
		return "", err
	}
	switch e.Kube.Action {
	case created:
		return s.deleteOurs(ctx, e, now)
	case deleted:
		return s.recreate(ctx, e, changes[0].Before, now)
	}
	return s.restore(ctx, e, changes, now)
}

func (s *Scope) deleteOurs(ctx context.Context, e *entry, now object) (string, error) {
	uid := nested.Text(now, "metadata", "uid")
	switch {
	case now == nil && errors.Is(e.failure, errGoing):
		return "removed", nil
	case now == nil:
		return "", nil
	case uid != e.Kube.UID && nested.Text(now, "metadata", "annotations", RunAnnotation) != e.Kube.Mark:
		// Without a UID, the creation never happened.
		if e.Kube.UID != "" {
			s.leave(e, "someone else has replaced it since")
		}
		return "", nil
	case nested.Get(now, "metadata", "deletionTimestamp") != nil:
		return "", stillGoing(now)
	}
	options := object{"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background", "preconditions": object{"uid": uid}}
	if err := submit(ctx, s.call(http.MethodDelete, e.Kube.Path), options); err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	if !s.isNamespace(e) {
		if now, err := s.get(ctx, e.Kube.Path); err == nil && nested.Text(now, "metadata", "uid") != uid {
			return "removed", nil
		}
	}
	return "", errGoing
}

// stillGoing says what holds a deletion up.
func stillGoing(o object) error {
	if finalizers := nested.Get(o, "metadata", "finalizers"); finalizers != nil {
		return fmt.Errorf("%w; it has the finalizers %v", errGoing, finalizers)
	}
	conditions, _ := nested.Get(o, "status", "conditions").([]any)
	for _, c := range slices.Backward(conditions) {
		if c, _ := c.(object); o["kind"] == "Namespace" && c["status"] == "True" {
			return fmt.Errorf("%w: %v", errGoing, c["message"])
		}
	}
	return errGoing
}

func (s *Scope) restore(ctx context.Context, e *entry, changes []fields, now object) (string, error) {
	if now == nil {
		s.leave(e, "it has been deleted since")
		return "", nil
	}
	restored, left := rewind(now, changes, false)
	if difference(now, restored).empty() {
		s.leaveFields(e, left)
		return "", nil
	}
	// The patch carries the version that it was made from, so that it fails
	// rather than overwrite what someone writes in the meantime.
	from, errFrom := json.Marshal(content(now))
	restored = content(restored)
	ensure(restored, "metadata")["resourceVersion"] = nested.Get(now, "metadata", "resourceVersion")
	to, errTo := json.Marshal(restored)
	patch, err := jsonpatch.CreateMergePatch(from, to)
	if err := errors.Join(errFrom, errTo, err); err != nil {
		return "", err
	}
	req := s.call(http.MethodPatch, e.Kube.Path).SetHeader("Content-Type", string(types.MergePatchType))
	if err := req.Body(patch).Do(ctx).Error(); err != nil {
		return "", err
	}
	s.leaveFields(e, left)
	return "restored", nil
}
