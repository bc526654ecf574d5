package judge

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/text/nested"
)

// Object is a Kubernetes object or an ARM resource. It is never modified.
type Object = map[string]any

// Name returns the name of an object.
func Name(o Object) string { return cmp.Or(nested.Text(o, "metadata", "name"), nested.Text(o, "name")) }

// Key tells an object from the others of its source.
func Key(o Object) string {
	if name := nested.Text(o, "metadata", "name"); name != "" {
		return nested.Text(o, "metadata", "namespace") + "/" + name
	}
	return cmp.Or(strings.ToLower(nested.Text(o, "id")), nested.Text(o, "name"))
}

// Change is one write. Before is nil for a new object, After for a deleted one.
type Change struct {
	Before, After Object
}

// Latest returns the object as it was last seen.
func (c Change) Latest() Object {
	if c.After != nil {
		return c.After
	}
	return c.Before
}

// view is what a source holds now, in the order of its keys.
type view struct {
	Source
	keys     []string
	objects  []any
	everHeld bool
	// unreadable is why the latest read failed, if it did.
	unreadable error

	// version is that of the latest list or write that the view shows.
	version uint64
	// read is the latest CaughtUp, and fresh is when its read began.
	read  Entry
	fresh moment
	// otherCounter lists the views whose resource versions count apart from this
	// one's, as those of an aggregated API do.
	otherCounter []*view
}

func newView(s Source) *view { return &view{Source: s, objects: []any{}} }

func (v *view) clone() *view {
	return &view{Source: v.Source, keys: slices.Clone(v.keys), objects: slices.Clone(v.objects)}
}

func (v *view) at(i int) Object { return v.objects[i].(Object) }

func (v *view) apply(e Entry) []Change {
	v.version = max(v.version, e.Version)
	switch e.Event {
	case Unreadable:
		v.unreadable = errors.New(e.Text)
	case Listed:
		v.unreadable = nil
		return v.replace(e.Objects)
	case Written:
		return []Change{v.put(e.Objects[0])}
	case Deleted:
		return []Change{v.remove(e.Objects[0])}
	}
	return nil
}

func (v *view) catchUp(e Entry, now moment, all []*view) {
	// A stall during the read makes this too early, which only asks for another read.
	v.read, v.fresh = e, moment{e.Since, now.watched - now.wall.Sub(e.Since)}
	for _, other := range all {
		// With one counter, a later read never has a lower version.
		if other.read.Version > e.Version && !other.read.At.After(e.Since) && !slices.Contains(v.otherCounter, other) {
			v.otherCounter = append(v.otherCounter, other)
		}
	}
}

// unreadable says why one of the views may be out of date, if it may.
func unreadable(views []*view) (err error) {
	for _, v := range views {
		err = cmp.Or(err, v.unreadable)
	}
	return err
}

// freshSince says whether every view has been confirmed by a read that began no
// earlier than the given times.
func freshSince(views []*view, wall time.Time, watched time.Duration) bool {
	return !slices.ContainsFunc(views, func(v *view) bool {
		return v.fresh.wall.IsZero() || v.fresh.wall.Before(wall) || v.fresh.watched < watched
	})
}

func (v *view) put(o Object) Change {
	key := Key(o)
	v.everHeld = true
	i, found := slices.BinarySearch(v.keys, key)
	if found {
		before := v.at(i)
		v.objects[i] = o
		return Change{before, o}
	}
	v.keys, v.objects = slices.Insert(v.keys, i, key), slices.Insert(v.objects, i, any(o))
	return Change{nil, o}
}

func (v *view) remove(o Object) Change {
	if i, found := slices.BinarySearch(v.keys, Key(o)); found {
		o = v.at(i)
		v.keys, v.objects = slices.Delete(v.keys, i, i+1), slices.Delete(v.objects, i, i+1)
	}
	return Change{o, nil}
}

// replace makes the view equal to a list, and returns the difference.
func (v *view) replace(objects []Object) []Change {
	var changes []Change
	listed := make(map[string]bool, len(objects))
	for _, o := range objects {
		listed[Key(o)] = true
		if c := v.put(o); !reflect.DeepEqual(c.Before, c.After) {
			changes = append(changes, c)
		}
	}
	for i := len(v.keys) - 1; i >= 0; i-- {
		if !listed[v.keys[i]] {
			changes = append(changes, v.remove(v.at(i)))
		}
	}
	return changes
}

// count words the number of the view's objects: "2 Machines".
func (v *view) count() string {
	if len(v.keys) == 1 {
		return "1 " + v.Noun
	}
	return fmt.Sprintf("%d %s", len(v.keys), v.Plural)
}

func (v *view) names() []string {
	names := make([]string, len(v.objects))
	for i := range v.objects {
		names[i] = Name(v.at(i))
	}
	return names
}
