// Package document reads JSON and YAML, as people and tools save them, into one tree
// type that keeps line numbers. A file becomes a flat list of tokens over its own
// bytes, so the parts that nobody asks for cost almost nothing.
package document

import (
	"bytes"
	"encoding/json"
	"iter"
	"strconv"
	"strings"
	"time"
)

// Kind is the shape of a Value.
type Kind uint8

// The kinds. Null is an explicit null, and Absent is no value at all.
const (
	Absent Kind = iota
	Null
	Literal // a number or a boolean
	String
	Object
	Array
)

// token is one value or key. A scalar's text is text[start:end]; a container's
// members are the tokens after it, up to index end.
type token struct {
	start, end, line uint32
	kind             Kind
	escaped          bool
}

type tree struct {
	text   []byte
	tokens []token
}

// Value is a part of a document. The zero Value is Absent, and a lookup of anything
// missing returns it, so lookups can be chained without checks.
type Value struct {
	tree  *tree
	index uint32
}

func (v Value) token() token {
	if v.tree == nil {
		return token{}
	}
	return v.tree.tokens[v.index]
}

// Kind returns the value's shape.
func (v Value) Kind() Kind { return v.token().kind }

// Line returns the line on which the value starts, from 1.
func (v Value) Line() int { return int(v.token().line) }

// Exists reports whether the value was written, even as null.
func (v Value) Exists() bool { return v.Kind() != Absent }

// IsSet reports whether the value was written and is not null.
func (v Value) IsSet() bool { return v.Kind() > Null }

func (t *tree) after(index uint32) uint32 {
	if tok := &t.tokens[index]; tok.kind >= Object {
		return tok.end
	}
	return index + 1
}

// Get follows a path of keys. Like ARM it ignores their case, and like kubectl
// it takes the last of two equal keys.
func (v Value) Get(path ...string) Value {
	for _, key := range path {
		if v.Kind() != Object {
			return Value{}
		}
		t, found := v.tree, Value{}
		for i, end := v.index+1, v.token().end; i < end; i = t.after(i + 1) {
			k := &t.tokens[i]
			if k.escaped && strings.EqualFold(Value{t, i}.Text(), key) ||
				int(k.end-k.start) == len(key) && bytes.EqualFold(t.text[k.start:k.end], []byte(key)) {
				found = Value{t, i + 1}
			}
		}
		v = found
	}
	return v
}

// Fields yields an object's keys and values.
func (v Value) Fields() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if v.Kind() != Object {
			return
		}
		for i, end := v.index+1, v.token().end; i < end; i = v.tree.after(i + 1) {
			if !yield(Value{v.tree, i}.Text(), Value{v.tree, i + 1}) {
				return
			}
		}
	}
}

// Items yields an array's items.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind() != Array {
			return
		}
		for i, end := v.index+1, v.token().end; i < end; i = v.tree.after(i) {
			if !yield(Value{v.tree, i}) {
				return
			}
		}
	}
}

// Text returns a scalar as text, and "" for null and for containers.
func (v Value) Text() string {
	tok := v.token()
	if tok.kind != String && tok.kind != Literal {
		return ""
	}
	raw := v.tree.text[tok.start:tok.end]
	if !tok.escaped {
		return string(raw)
	}
	// ARM lets a string span lines, which encoding/json does not.
	quoted := strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`).Replace(`"` + string(raw) + `"`)
	var text string
	if json.Unmarshal([]byte(quoted), &text) != nil {
		return string(raw)
	}
	return text
}

// Bool reports whether the value is true.
func (v Value) Bool() bool { return strings.EqualFold(v.Text(), "true") }

// Int returns a whole number, which may be written 2.0, and 0 for anything else.
func (v Value) Int() int {
	n, _ := strconv.Atoi(strings.TrimSuffix(v.Text(), ".0"))
	return n
}

// Time returns an RFC 3339 time, and the zero time for anything else.
func (v Value) Time() time.Time {
	t, _ := time.Parse(time.RFC3339, v.Text())
	return t
}

// Texts returns the text of each item of an array.
func (v Value) Texts() []string {
	var texts []string
	for item := range v.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

// TextMap returns the text of each field of an object.
func (v Value) TextMap() map[string]string {
	texts := map[string]string{}
	for key, value := range v.Fields() {
		texts[key] = value.Text()
	}
	return texts
}

// Find returns the first key or scalar in v, at any depth, whose text satisfies match.
func (v Value) Find(match func(text string) bool) Value {
	if !v.Exists() {
		return Value{}
	}
	for i, end := v.index, v.tree.after(v.index); i < end; i++ {
		if found := (Value{v.tree, i}); found.Kind() == String && match(found.Text()) {
			return found
		}
	}
	return Value{}
}
