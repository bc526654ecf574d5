// Package apitrace reads meaning into what passes through an API proxy: which
// fields a write has changed, and whether a program has come to rest.
package apitrace

import (
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/kube/fieldpath"
	"github.com/relapse/relapse/internal/text/redact"
)

// Entry is a record with a summary in place of its objects.
type Entry struct {
	apiproxy.Record
	APIVersion, Kind string
	// Compared says that the version before was known, so that Added and Removed
	// are all that has changed. A Secret's values are not among them.
	Compared       bool
	Added, Removed []fieldpath.Field
}

// Describe summarises a record.
func Describe(r apiproxy.Record) Entry {
	// An object that cannot be read leaves its change unknown.
	object, _ := r.Object.Decode()
	previous, _ := r.Previous.Decode()
	r.Object, r.Previous = nil, nil
	e := Entry{Record: r}
	e.APIVersion, _ = object["apiVersion"].(string)
	e.Kind, _ = object["kind"].(string)
	modifies := r.Verb == apiproxy.Update || r.Verb == apiproxy.Patch || r.Event == watch.Modified
	if e.Compared = modifies && object != nil && e.APIVersion == previous["apiVersion"]; e.Compared {
		e.Added, e.Removed = fieldpath.Diff(fieldpath.Flatten(previous), fieldpath.Flatten(object))
	}
	if redact.IsSecret(object) {
		for _, fields := range [][]fieldpath.Field{e.Added, e.Removed} {
			for i := range fields {
				fields[i].Value = fieldpath.Symbol("secret")
			}
		}
	}
	return e
}

// GroupResource reads "jobs.batch", or "pods".
func (e Entry) GroupResource() string { return strings.TrimSuffix(e.Resource+"."+e.Group, ".") }

// Changes says that the entry is a write or an event that changed more than a timestamp.
func (e Entry) Changes() bool {
	happened := e.Event != "" || e.Verb.IsWrite() && e.Succeeded() && !e.Unchanged
	return happened && (!e.Compared || len(e.Added)+len(e.Removed) > 0)
}

// Failed says that the entry is a write that was refused, and is likely to be tried
// again. To create what is there, or delete what is not, is a way of making sure.
func (e Entry) Failed() bool {
	ensures := e.Verb == apiproxy.Create && e.Status == http.StatusConflict || e.Verb == apiproxy.Delete && e.Status == http.StatusNotFound
	return e.Verb.IsWrite() && !e.Succeeded() && !ensures
}

// Active says that the entry shows its program to be at work.
func (e Entry) Active() bool { return !e.Routine() && (e.Changes() || e.Failed()) }

// ChangedPaths lists where the object has changed.
func (e Entry) ChangedPaths() []string {
	var paths []string
	for _, f := range slices.Concat(e.Added, e.Removed) {
		paths = append(paths, f.Path.String())
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
