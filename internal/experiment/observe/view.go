package observe

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// object is a Kubernetes object or an ARM resource. It is never modified.
type object = map[string]any

func text(o object, path ...string) string {
	value, _, _ := unstructured.NestedFieldNoCopy(o, path...)
	s, _ := value.(string)
	return s
}

func nameOf(o object) string {
	if name := text(o, "metadata", "name"); name != "" {
		return name
	}
	return text(o, "name")
}

func keyOf(o object) string {
	if name := text(o, "metadata", "name"); name != "" {
		return text(o, "metadata", "namespace") + "/" + name
	}
	return strings.ToLower(text(o, "id"))
}

// change is one write. before is nil for a new object, after for a deleted one.
type change struct {
	before, after object
}

func (c change) latest() object {
	if c.after != nil {
		return c.after
	}
	return c.before
}

// view is what a selection holds now, in the order of its keys.
type view struct {
	Selection
	keys    []string
	objects []any
}

func newView(s Selection, items []unstructured.Unstructured) *view {
	v := &view{Selection: s, objects: []any{}}
	v.replace(items)
	return v
}

func (v *view) at(i int) object { return v.objects[i].(object) }

func (v *view) put(o object) change {
	key := keyOf(o)
	i, found := slices.BinarySearch(v.keys, key)
	if found {
		before := v.at(i)
		v.objects[i] = o
		return change{before, o}
	}
	v.keys, v.objects = slices.Insert(v.keys, i, key), slices.Insert(v.objects, i, any(o))
	return change{nil, o}
}

func (v *view) remove(o object) change {
	if i, found := slices.BinarySearch(v.keys, keyOf(o)); found {
		o = v.at(i)
		v.keys, v.objects = slices.Delete(v.keys, i, i+1), slices.Delete(v.objects, i, i+1)
	}
	return change{o, nil}
}

// replace makes the view equal to a list, and returns the difference.
func (v *view) replace(items []unstructured.Unstructured) []change {
	var changes []change
	listed := make(map[string]bool, len(items))
	for _, item := range items {
		listed[keyOf(item.Object)] = true
		if c := v.put(item.Object); !reflect.DeepEqual(c.before, c.after) {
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

// count words a number of the view's objects: "2 Machines".
func (v *view) count(n int) string {
	if n == 1 {
		return "1 " + v.noun()
	}
	return fmt.Sprintf("%d %s", n, v.plural())
}

func (v *view) names() []string {
	names := make([]string, len(v.objects))
	for i := range v.objects {
		names[i] = nameOf(v.at(i))
	}
	return names
}

// Enumerate joins the first few names, and counts the rest.
func Enumerate(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
