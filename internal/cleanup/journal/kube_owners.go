package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/relapse/relapse/internal/cleanup/cascade"
	"github.com/relapse/relapse/internal/text/nested"
)

func ownerReferences(o object) []metav1.OwnerReference {
	return (&unstructured.Unstructured{Object: o}).GetOwnerReferences()
}

// readOwner returns the object that now has an owner's name, or nil. An owner
// that cannot be looked up is taken to be as it was.
func (s *Scope) readOwner(ctx context.Context, of object, ref metav1.OwnerReference) (object, error) {
	var owner object
	at, err := cascade.Locate(ctx, s.site.Kube, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind), nested.Text(of, "metadata", "namespace"), ref.Name)
	if err == nil {
		owner, err = s.get(ctx, at)
	}
	if meta.IsNoMatchError(err) || apierrors.IsForbidden(err) {
		return object{"metadata": object{"uid": string(ref.UID)}}, nil
	}
	return owner, err
}

// deletionOf returns the entry that has yet to bring an object back, or nil.
func (s *Scope) deletionOf(uid types.UID) *entry {
	for _, e := range s.pending() {
		if e.Kube != nil && e.Kube.Action == deleted && e.Kube.UID == string(uid) {
			return e
		}
	}
	return nil
}

// awaitsCollector reports whether an object still refers to an owner that the scope
// has deleted, itself or through its owners. The garbage collector may then
// delete it at any moment, even after its reference has been corrected.
func (s *Scope) awaitsCollector(ctx context.Context, o object, seen map[string]bool) (bool, error) {
	seen[uidOf(o)] = true
	for _, ref := range ownerReferences(o) {
		owner, err := s.readOwner(ctx, o, ref)
		switch {
		case err != nil:
			return false, err
		case owner != nil && uidOf(owner) != string(ref.UID):
			return true, nil
		case s.deletionOf(ref.UID) == nil, seen[string(ref.UID)]:
			continue
		case owner == nil, nested.Get(owner, "metadata", "deletionTimestamp") != nil:
			return true, nil
		}
		if going, err := s.awaitsCollector(ctx, owner, seen); going || err != nil {
			return going, err
		}
	}
	return false, nil
}

// owners is how the owners of a deleted object stand now.
type owners struct {
	// present are the references to those that exist, with their UIDs of today.
	// remade are those of them whose UID has changed.
	present, remade []metav1.OwnerReference
	// awaited says that the journal has yet to bring one back.
	awaited error
}

func (s *Scope) findOwners(ctx context.Context, was object) (found owners, _ error) {
	for _, ref := range ownerReferences(was) {
		owner, err := s.readOwner(ctx, was, ref)
		if err != nil {
			return found, err
		}
		deletion := s.deletionOf(ref.UID)
		usable := owner != nil && nested.Get(owner, "metadata", "deletionTimestamp") == nil
		if usable && deletion != nil && uidOf(owner) == string(ref.UID) {
			going, err := s.awaitsCollector(ctx, owner, map[string]bool{})
			if err != nil {
				return found, err
			}
			usable = !going
		}
		switch {
		case usable && uidOf(owner) != string(ref.UID):
			ref.UID = types.UID(uidOf(owner))
			found.present, found.remade = append(found.present, ref), append(found.remade, ref)
		case usable:
			found.present = append(found.present, ref)
		case deletion == nil:
		case deletion.failure == nil || errors.Is(deletion.failure, errGoing):
			found.awaited = waitError(fmt.Sprintf("it waits for its owner, %s", deletion))
		default:
			found.awaited = fmt.Errorf("its owner, %s, is not back", deletion)
		}
	}
	return found, nil
}

// link adds the owner references that an object lacks. The original, which has
// outlived an owner, gets back only those that the deletion took.
func (s *Scope) link(ctx context.Context, e *entry, found owners, original bool) (linked bool, _ error) {
	wanted := found.present
	if original {
		wanted = found.remade
	}
	if len(wanted) == 0 {
		return false, nil
	}
	now, err := s.get(ctx, e.Kube.Path)
	if err != nil {
		return false, err
	}
	refs := ownerReferences(now)
	for _, ref := range wanted {
		// An object has one controller at most, and another may have adopted it.
		if !slices.ContainsFunc(refs, func(has metav1.OwnerReference) bool { return has.UID == ref.UID || controls(has) && controls(ref) }) {
			refs, linked = append(refs, ref), true
		}
	}
	if !linked {
		return false, nil
	}
	return true, s.patch(ctx, e.Kube.Path, object{"metadata": object{"ownerReferences": refs, "resourceVersion": nested.Get(now, "metadata", "resourceVersion")}})
}

func controls(ref metav1.OwnerReference) bool { return ref.Controller != nil && *ref.Controller }
