package journal

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/text/nested"
)

// object is decoded JSON. In all of this file nil means absent.
type object = map[string]any

// difference cuts two versions of an object down to the fields that differ.
// Lists stay whole.
func difference(before, after object) fields {
	d := fields{Before: object{}, After: object{}}
	for _, key := range keysOf(before, after) {
		b, a := before[key], after[key]
		if same(b, a) {
			continue
		}
		bMap, bIsMap := b.(object)
		if aMap, aIsMap := a.(object); aIsMap && bIsMap {
			inner := difference(bMap, aMap)
			b, a = inner.Before, inner.After
		}
		put(d.Before, key, b)
		put(d.After, key, a)
	}
	return d
}

func (f fields) empty() bool { return len(f.Before) == 0 && len(f.After) == 0 }

// rewind takes changes, latest first, back out of an object as it is now. It
// leaves, and names, each field that holds neither what a change wrote nor
// what it found.
func rewind(now object, changes []fields, arm bool) (restored object, left []string) {
	r := rewinder{arm: arm, left: map[string]bool{}}
	for _, c := range changes {
		now = r.object("", c.Before, c.After, now)
	}
	return now, slices.Sorted(maps.Keys(r.left))
}

type rewinder struct {
	// arm allows for ARM's ways: it adds defaults to what it is sent, and may
	// keep a collection that a request leaves out.
	arm  bool
	left map[string]bool
}

func (r rewinder) value(at string, before, after, now any) any {
	if same(before, after) {
		return now
	}
	if b, a, n, ok := all[object](before, after, now); ok {
		restored := r.object(at+".", b, a, n)
		switch {
		case len(restored) > 0, before != nil && (now != nil || after == nil):
			return restored
		case r.arm && now != nil && isDictionary(at[strings.LastIndex(at, ".")+1:]):
			return restored
		}
		return nil
	}
	if same(now, before) {
		delete(r.left, at)
		return now
	}
	if same(now, after) {
		delete(r.left, at)
		if _, isList := now.([]any); isList && r.arm && before == nil {
			return []any{}
		}
		return before
	}
	if b, a, n, ok := all[[]any](before, after, now); ok {
		if restored, ok := r.list(at, b, a, n); ok {
			return restored
		}
	}
	r.left[at] = true
	return now
}

func (r rewinder) object(prefix string, before, after, now object) object {
	restored := object{}
	maps.Copy(restored, now)
	for _, key := range keysOf(before, after) {
		put(restored, key, r.value(prefix+key, before[key], after[key], now[key]))
	}
	return restored
}

// list goes item by item, so that our taint comes off a node that has gained
// another since. It fails if the items cannot be told apart.
func (r rewinder) list(at string, before, after, now []any) ([]any, bool) {
	b, bOK := byName(at, before)
	a, aOK := byName(at, after)
	n, nOK := byName(at, now)
	if !bOK || !aOK || !nOK {
		return nil, false
	}
	restored := []any{}
	for _, item := range now {
		name := itemName(at, item)
		where := at + "[" + name + "]"
		switch {
		case b[name] != nil && a[name] != nil:
			item = r.value(where, b[name], a[name], item)
		case a[name] != nil && (same(a[name], item) || r.arm && contains(item, a[name])):
			continue
		case a[name] != nil, b[name] != nil && !same(b[name], item):
			r.left[where] = true
		}
		restored = append(restored, item)
	}
	for i, item := range before {
		switch name := itemName(at, item); {
		case n[name] != nil:
		case a[name] == nil:
			restored = slices.Insert(restored, min(i, len(restored)), item)
		case !same(item, a[name]):
			r.left[at+"["+name+"]"] = true
		}
	}
	return restored, true
}

func byName(at string, items []any) (object, bool) {
	named := object{}
	for _, item := range items {
		name := itemName(at, item)
		if name == "" || named[name] != nil {
			return nil, false
		}
		named[name] = item
	}
	return named, true
}

// itemName is "" for an item that only its position names, such as an argument.
func itemName(at string, item any) string {
	if text, ok := item.(string); ok && (strings.HasSuffix(at, "finalizers") || strings.HasSuffix(at, "nodeTaints")) {
		return text
	}
	o, _ := item.(object)
	switch {
	case nested.Get(o, "managedDisk", "id") != nil:
		return strings.ToLower(nested.Text(o, "managedDisk", "id"))
	case o["key"] != nil && o["effect"] != nil:
		return fmt.Sprint(o["key"], ":", o["effect"])
	}
	for _, field := range []string{"uid", "name", "type"} {
		if name, ok := o[field].(string); ok {
			return name
		}
	}
	return ""
}

// contains reports whether whole has all that part has, by ARM's rule that case does not count.
func contains(whole, part any) bool {
	switch part := part.(type) {
	case object:
		fields, _ := whole.(object)
		return !slices.ContainsFunc(keysOf(part), func(key string) bool { return part[key] != nil && !contains(fields[key], part[key]) })
	case string:
		text, _ := whole.(string)
		return strings.EqualFold(text, part)
	}
	return same(whole, part)
}

// all asserts that three values are of one type, or absent.
func all[T any](x, y, z any) (T, T, T, bool) {
	a, aOK := x.(T)
	b, bOK := y.(T)
	c, cOK := z.(T)
	return a, b, c, (aOK || x == nil) && (bOK || y == nil) && (cOK || z == nil)
}

// same takes an empty list for an absent one, as both APIs do.
func same(a, b any) bool {
	none := func(v any) bool {
		list, isList := v.([]any)
		return v == nil || isList && len(list) == 0
	}
	return none(a) && none(b) || reflect.DeepEqual(a, b)
}

func keysOf(objects ...object) []string {
	var keys []string
	for _, o := range objects {
		keys = slices.AppendSeq(keys, maps.Keys(o))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func put(o object, key string, value any) {
	if value == nil {
		delete(o, key)
	} else {
		o[key] = value
	}
}

// ensure returns the object under keys, which it makes if need be.
func ensure(o object, keys ...string) object {
	for _, key := range keys {
		child, ok := o[key].(object)
		if !ok {
			child = object{}
			o[key] = child
		}
		o = child
	}
	return o
}
