package journal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/relapse/relapse/internal/cleanup/cascade"
	"github.com/relapse/relapse/internal/text/nested"
)

// remove journals each object that a deletion or an eviction would take, directly or through its owner.
func (s *Scope) remove(w *write) (*http.Response, error) {
	selected, err := s.selected(w)
	if err != nil {
		return nil, fmt.Errorf("read %s for the journal: %w", describeObject(w.object()), err)
	}
	var going []cascade.Object
	var ours []string
	finder := s.finder()
	for _, o := range selected {
		if at := path.Join(w.collection, nested.Text(o, "metadata", "name")); s.owns(at) {
			ours = append(ours, at)
			continue
		}
		objects, err := finder.Delete(w.Context(), o)
		if err != nil {
			return nil, fmt.Errorf("the deletion is refused: %w", err)
		}
		going = append(going, objects...)
	}
	entries, err := s.addDeletions(w.Context(), going)
	if err != nil {
		return nil, err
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

func (s *Scope) finder() *cascade.Finder {
	return &cascade.Finder{Kube: s.site.Kube, Ours: func(at string) bool {
		to, _ := parseAddress(at)
		return s.owns(at) || s.owns(namespacePath(to.namespace))
	}}
}

// addDeletions journals objects whole, so that the undo can make again those that have gone.
func (s *Scope) addDeletions(ctx context.Context, going []cascade.Object) (entries []*entry, _ error) {
	ours, seen := s.finder().Ours, map[types.UID]bool{}
	for _, o := range going {
		if o.Regenerated() || ours(o.Path) || seen[o.UID] {
			continue
		}
		seen[o.UID] = true
		whole, err := s.get(ctx, o.Path)
		if whole != nil && err == nil {
			var e *entry
			if e, err = s.addChange(ctx, &change{Action: deleted, Path: o.Path, UID: uidOf(whole), fields: fields{Before: content(whole)}}); err == nil {
				entries = append(entries, e)
			}
		}
		if err != nil {
			s.j.strike(s, entries...)
			return nil, fmt.Errorf("journal %s: %w", o, err)
		}
	}
	return entries, nil
}

// addSideEffects journals what an update makes a controller delete, or refuses the update.
func (s *Scope) addSideEffects(w *write, before, after object) ([]*entry, error) {
	ctx := w.Context()
	if w.subresource == "scale" && w.qualified() == "statefulsets.apps" {
		set, err := s.get(ctx, w.object())
		if set == nil {
			return nil, err
		}
		spec := maps.Clone(ensure(set, "spec"))
		if spec["replicas"] = nested.Get(after, "spec", "replicas"); spec["replicas"] == nil {
			spec["replicas"] = 0 // a Scale leaves 0 out
		}
		before, after = set, maps.Clone(set)
		after["spec"] = spec
	} else if w.subresource != "" {
		return nil, nil
	}
	effect, err := s.finder().Update(ctx, before, after)
	if err != nil {
		return nil, fmt.Errorf("the change is refused: %w", err)
	}
	for _, claim := range effect.NewClaims {
		s.owned.Store(claim, true)
	}
	return s.addDeletions(ctx, effect.MayGo)
}

// selected returns the objects that a deletion selects.
func (s *Scope) selected(w *write) ([]object, error) {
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
