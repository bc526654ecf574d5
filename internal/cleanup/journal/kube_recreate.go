package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/relapse/relapse/internal/text/nested"
)

// Deleted objects come back from the bottom up: each is made without the owners
// that are still missing, and is linked to them once they are back. An operator
// then finds the Secret that it once generated, and a Deployment its history.

// waitError is a step of an undo that must wait for another, with the patience of a deletion.
type waitError string

func (e waitError) Error() string   { return string(e) }
func (waitError) Is(err error) bool { return err == errGoing }

func uidOf(o object) string { return nested.Text(o, "metadata", "uid") }

func (s *Scope) recreate(ctx context.Context, e *entry, was, now object) (string, error) {
	e.owners, e.collecting = nil, false
	for _, ref := range ownerReferences(was) {
		e.owners = append(e.owners, ref.UID)
	}
	if nested.Get(now, "metadata", "deletionTimestamp") != nil {
		return "", stillGoing(now)
	}
	if uidOf(now) == e.Kube.UID {
		if going, err := s.awaitsCollector(ctx, now, map[string]bool{}); err != nil || going {
			e.collecting = going
			return "", cmp.Or[error](err, waitError("the garbage collector has yet to deal with it"))
		}
	}
	links, err := s.findOwners(ctx, was)
	switch {
	case err != nil:
		return "", err
	case now == nil && len(e.owners) > 0 && len(links.present) == 0 && links.awaited == nil:
		s.leave(e, "someone else has deleted its owner since")
		return "", nil
	case now == nil:
		if now, err = s.makeCopy(ctx, e, was, links); err != nil {
			return "", err
		}
	case uidOf(now) != e.Kube.UID && uidOf(now) != e.Kube.Copy && !isCopy(was, now):
		s.leave(e, "someone else has made it anew")
		return "", nil
	}
	original := uidOf(now) == e.Kube.UID
	if !original {
		if err := s.finishJob(ctx, e, was, now); err != nil {
			return "", err
		}
	}
	linked, err := s.link(ctx, e, links, original)
	if err = errors.Join(err, links.awaited); err != nil || original && !linked {
		return "", err
	}
	return "restored", nil
}

func (s *Scope) makeCopy(ctx context.Context, e *entry, was object, links owners) (object, error) {
	for _, dependent := range s.pending() {
		if dependent.ID > e.ID && dependent.collecting && slices.Contains(dependent.owners, types.UID(e.Kube.UID)) {
			e.collecting = true
			return nil, waitError(fmt.Sprintf("it waits for the garbage collector to deal with %s", dependent))
		}
	}
	manifest := &unstructured.Unstructured{Object: creatable(was)}
	manifest.SetOwnerReferences(links.present)
	data, err := json.Marshal(manifest.Object)
	if err != nil {
		return nil, err
	}
	result := s.call(http.MethodPost, path.Dir(e.Kube.Path)).Body(data).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	var made object
	data, _ = result.Raw()
	if err := decode(data, &made); err != nil {
		return nil, err
	}
	s.j.identify(e, &e.Kube.Copy, uidOf(made))
	return made, nil
}

// creatable is an object without what the API server refuses in a new one.
func creatable(o object) object {
	o = runtime.DeepCopyJSON(o)
	switch {
	case o["apiVersion"] == "v1" && o["kind"] == "Pod":
		unstructured.RemoveNestedField(o, "spec", "ephemeralContainers")
	case isJob(o):
		if isFinished(o) {
			ensure(o, "spec")["suspend"] = true // until finishJob has given it its status, or it would run again
		}
		if nested.Get(o, "spec", "manualSelector") == true {
			break
		}
		// The server makes these from the new UID.
		unstructured.RemoveNestedField(o, "spec", "selector")
		for _, label := range []string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
			unstructured.RemoveNestedField(o, "metadata", "labels", label)
			unstructured.RemoveNestedField(o, "spec", "template", "metadata", "labels", label)
		}
	}
	return o
}

// isCopy recognises the work of a clean-up that died before it could note the UID.
func isCopy(was, now object) bool {
	was, now = creatable(was), creatable(content(now))
	for _, o := range []object{was, now} {
		delete(o, "status")
		unstructured.RemoveNestedField(o, "metadata", "ownerReferences")
	}
	return difference(was, now).empty()
}

func isJob(o object) bool { return o["apiVersion"] == "batch/v1" && o["kind"] == "Job" }

func isFinished(job object) bool {
	return slices.ContainsFunc(nested.Objects(job, "status", "conditions"), func(c object) bool {
		return c["status"] == "True" && (c["type"] == "Complete" || c["type"] == "Failed")
	})
}

// finishJob gives the suspended copy of a finished Job its outcome, and then its old spec.
func (s *Scope) finishJob(ctx context.Context, e *entry, was, now object) error {
	if !isJob(was) || !isFinished(was) {
		return nil
	}
	if !isFinished(now) {
		if err := s.patch(ctx, e.Kube.Path+"/status", object{"status": was["status"]}); err != nil {
			return err
		}
	}
	return s.patch(ctx, e.Kube.Path, object{"spec": object{"suspend": nested.Get(was, "spec", "suspend")}})
}

func (s *Scope) patch(ctx context.Context, at string, merge object) error {
	return submit(ctx, s.call(http.MethodPatch, at).SetHeader("Content-Type", string(types.MergePatchType)), merge)
}
