package aztemplate

import (
	"maps"
	"strconv"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/document"
)

// maxCopies is ARM's own limit on a copy loop.
const maxCopies = 800

// budget limits the evaluation of a template whose variables refer to themselves or
// grow exponentially. Values past the limit stay unresolved.
type budget struct{ steps, depth int }

// scope is what the expressions of one template can see.
type scope struct {
	*budget
	template document.Value
	// given looks up the value that the deployment passes for a parameter.
	given func(name string) (any, bool)
	known map[string]any
	// loops holds each copy loop's index by name, and the resource's own under "".
	loops map[string]int
}

func (b *budget) spend(steps int) bool {
	b.steps -= steps
	return b.steps > 0
}

func (b *budget) enter() bool {
	if b.depth >= document.MaxDepth || !b.spend(1) {
		return false
	}
	b.depth++
	return true
}

func (b *budget) leave() { b.depth-- }

func (s *scope) inLoop(index int, names ...string) *scope {
	inner := *s
	inner.loops = map[string]int{}
	maps.Copy(inner.loops, s.loops)
	for _, name := range names {
		inner.loops[strings.ToLower(name)] = index
	}
	return &inner
}

func (s *scope) copyIndex(args []any) (any, bool) {
	name, offset := "", 0
	for _, arg := range args {
		if n, ok := arg.(int); ok {
			offset = n
		} else {
			name = strings.ToLower(text(arg))
		}
	}
	index, ok := s.loops[name]
	return index + offset, ok
}

// once evaluates a value on first use and caches it. During that evaluation the value
// reads as unresolved, which breaks cycles.
func (s *scope) once(key string, work func() (any, bool)) (any, bool) {
	key = strings.ToLower(key)
	if value, ok := s.known[key]; ok {
		return value, true
	}
	s.known[key] = unresolved(key)
	value, ok := work()
	if delete(s.known, key); ok {
		s.known[key] = value
	}
	return value, ok
}

func (s *scope) parameter(name string) (any, bool) {
	return s.once("parameters('"+name+"')", func() (any, bool) {
		if value, ok := s.given(name); ok {
			return value, true
		}
		declared := s.template.Get("parameters", name)
		return s.evaluate(declared.Get("defaultValue")), declared.Get("defaultValue").Exists() || declared.Get("nullable").Bool()
	})
}

func (s *scope) variable(name string) (any, bool) {
	return s.once("variables('"+name+"')", func() (any, bool) { return s.field(s.template.Get("variables"), name) })
}

// field evaluates one field of an object, which a copy loop may be making.
func (s *scope) field(parent document.Value, name string) (any, bool) {
	for loop := range parent.Get("copy").Items() {
		if strings.EqualFold(loop.Get("name").Text(), name) {
			return s.copied(loop), true
		}
	}
	return s.evaluate(parent.Get(name)), parent.Get(name).Exists()
}

func (s *scope) copied(loop document.Value) any {
	counted := s.evaluate(loop.Get("count"))
	count, ok := counted.(int)
	if !ok || count > maxCopies {
		return unresolved("a copy loop of " + text(counted))
	}
	items := []any{}
	for i := range count {
		items = append(items, s.inLoop(i, loop.Get("name").Text()).evaluate(loop.Get("input")))
	}
	return items
}

func (s *scope) evaluate(v document.Value) any {
	if !s.enter() {
		return unresolved("too complex to evaluate")
	}
	defer s.leave()
	switch v.Kind() {
	case document.String:
		if source := v.Text(); !document.HasPlaceholder(source) || strings.HasPrefix(source, "[") {
			return s.evaluateString(source)
		}
		return unresolved(v.Text())
	case document.Literal:
		if n, err := strconv.Atoi(v.Text()); err == nil {
			return n
		}
		if b, err := strconv.ParseBool(v.Text()); err == nil {
			return b
		}
		return v.Text()
	case document.Array:
		items := []any{}
		for item := range v.Items() {
			items = append(items, s.evaluate(item))
		}
		return items
	case document.Object:
		fields := object{}
		for key, field := range v.Fields() {
			if !strings.EqualFold(key, "copy") || field.Kind() != document.Array {
				fields[strings.ToLower(key)] = s.evaluate(field)
				continue
			}
			for loop := range field.Items() {
				fields[strings.ToLower(loop.Get("name").Text())] = s.copied(loop)
			}
		}
		return fields
	}
	return nil
}
