package journal

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/text/nested"
)

// remove journals each object that a deletion or an eviction would take. A pod
// with a controller needs no entry: the controller brings it back.
func (s *Scope) remove(w *write) (*http.Response, error) {
	doomed, err := s.doomed(w)
	if err != nil {
		return nil, fmt.Errorf("read %s for the journal: %w", describeObject(w.object()), err)
	}
	var entries []*entry
	var ours []string
	for _, o := range doomed {
		at := path.Join(w.collection, nested.Text(o, "metadata", "name"))
		var e *entry
		switch {
		case s.owns(at):
			ours = append(ours, at)
			continue
		case nested.Get(o, "metadata", "deletionTimestamp") != nil, w.qualified() == "pods" && hasController(o):
			continue
		case holdsMore(w.qualified()):
			err = fmt.Errorf("%s was there before this arm, and what goes with it could not be brought back, so it is not deleted", describeObject(at))
		default:
			e, err = s.addChange(w.Context(), &change{Action: deleted, Path: at, UID: nested.Text(o, "metadata", "uid"), fields: fields{Before: content(o)}})
		}
		if err != nil {
			s.j.strike(s, entries...)
			return nil, err
		}
		entries = append(entries, e)
	}
	if w.name == "" {
		// A collection can be refused halfway, so its entries stand.
		entries = nil
	}
	got, err := s.commit(w, entries...)
	if err == nil && got.accepted() && w.resource != "namespaces" {
		for _, at := range ours {
			s.owned.Delete(at)
		}
	}
	return got.Response, err
}

// doomed returns the objects that a deletion selects.
func (s *Scope) doomed(w *write) ([]object, error) {
	req := s.call(http.MethodGet, w.object())
	for _, selector := range []string{"labelSelector", "fieldSelector"} {
		if value := w.URL.Query().Get(selector); value != "" {
			req.Param(selector, value)
		}
	}
	found, err := fetch(w.Context(), req)
	if found == nil {
		return nil, err
	}
	if w.name != "" {
		return []object{found}, nil
	}
	items, _ := found["items"].([]any)
	var objects []object
	for _, item := range items {
		o, ok := item.(object)
		if !ok {
			return nil, errors.New("the list holds something other than objects")
		}
		o["apiVersion"], o["kind"] = found["apiVersion"], strings.TrimSuffix(nested.Text(found, "kind"), "List")
		objects = append(objects, o)
	}
	return objects, nil
}

func hasController(o object) bool {
	owners, _ := nested.Get(o, "metadata", "ownerReferences").([]any)
	return slices.ContainsFunc(owners, func(owner any) bool {
		reference, _ := owner.(object)
		return reference["controller"] == true
	})
}

// holdsMore names the kinds whose deletion takes other objects, or data, with it.
func holdsMore(resource string) bool {
	return slices.Contains([]string{"namespaces", "persistentvolumes", "persistentvolumeclaims", "customresourcedefinitions.apiextensions.k8s.io"}, resource)
}
