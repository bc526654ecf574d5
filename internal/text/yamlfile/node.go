package yamlfile

import (
	"errors"
	"fmt"
	"iter"
	"math"

	"go.yaml.in/yaml/v3"
)

// Node is a value and the name of its file. A field of this type is left undecoded.
type Node struct {
	*yaml.Node
	File string
}

// Errorf returns an error at the node's place.
func (n Node) Errorf(format string, args ...any) error { return n.Locate(fmt.Errorf(format, args...)) }

// Locate adds the node's position to err, unless err already has one.
func (n Node) Locate(err error) error {
	if _, located := errors.AsType[*Error](err); located || err == nil {
		return err
	}
	if in, ok := errors.AsType[*fieldError](err); ok {
		if field, ok := n.Get(in.field); ok {
			return field.Locate(in.err)
		}
		return n.Locate(in.err)
	}
	return &Error{n.File, n.Line, n.Column, err}
}

type fieldError struct {
	field string
	err   error
}

func (e *fieldError) Error() string { return e.err.Error() }

// InField lets Validate point at the field that is wrong. It returns nil for a nil err.
func InField(field string, err error) error {
	if err == nil {
		return nil
	}
	return &fieldError{field, err}
}

// IsNull is true for a missing node too.
func (n Node) IsNull() bool {
	return n.Node == nil || n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null"
}

// IsList says whether the node is a sequence.
func (n Node) IsList() bool { return n.Kind == yaml.SequenceNode }

// IsMapping says whether the node is a mapping.
func (n Node) IsMapping() bool { return n.Kind == yaml.MappingNode }

// Pairs yields the keys and values of a mapping.
func (n Node) Pairs() iter.Seq2[Node, Node] {
	return func(yield func(Node, Node) bool) {
		for i := 0; n.IsMapping() && i+1 < len(n.Content); i += 2 {
			if !yield(Node{n.Content[i], n.File}, Node{n.Content[i+1], n.File}) {
				return
			}
		}
	}
}

// Items returns the items of a sequence.
func (n Node) Items() []Node {
	var items []Node
	for i := 0; n.IsList() && i < len(n.Content); i++ {
		items = append(items, Node{n.Content[i], n.File})
	}
	return items
}

// Get returns the value of a key of a mapping.
func (n Node) Get(key string) (Node, bool) {
	for k, v := range n.Pairs() {
		if k.Value == key {
			return v, true
		}
	}
	return Node{}, false
}

// Without returns a copy of a mapping without the key.
func (n Node) Without(key string) Node {
	if !n.IsMapping() {
		return n
	}
	rest := *n.Node
	rest.Content = nil
	for k, v := range n.Pairs() {
		if k.Value != key {
			rest.Content = append(rest.Content, k.Node, v.Node)
		}
	}
	return Node{&rest, n.File}
}

// Rewrite returns a copy with each scalar, keys included, passed through edit.
// The new text is never parsed, so it cannot change the structure. Where the
// old scalar had no quotes, the new text decides its type.
func (n Node) Rewrite(edit func(text string) (string, error)) (Node, error) {
	out := *n.Node
	if n.Kind == yaml.ScalarNode {
		text, err := edit(n.Value)
		if text != n.Value && n.Style == 0 {
			out.Tag = ""
			if text == "" {
				out.Tag = "!!str"
			}
		}
		out.Value = text
		return Node{&out, n.File}, n.Locate(err)
	}
	out.Content = make([]*yaml.Node, len(n.Content))
	for i, child := range n.Content {
		edited, err := Node{child, n.File}.Rewrite(edit)
		if err != nil {
			return Node{}, err
		}
		out.Content[i] = edited.Node
	}
	return Node{&out, n.File}, nil
}

// JSON returns the node in the types of an unstructured Kubernetes object.
func (n Node) JSON() any {
	switch n.Kind {
	case yaml.MappingNode:
		object := make(map[string]any, len(n.Content)/2)
		for key, value := range n.Pairs() {
			object[key.Value] = value.JSON()
		}
		return object
	case yaml.SequenceNode:
		list := make([]any, 0, len(n.Content))
		for _, item := range n.Items() {
			list = append(list, item.JSON())
		}
		return list
	}
	switch n.ShortTag() {
	case "!!null":
		return nil
	case "!!bool":
		var b bool
		if n.Decode(&b) == nil {
			return b
		}
	case "!!int":
		var i int64
		if n.Decode(&i) == nil {
			return i
		}
	case "!!float":
		var f float64
		if n.Decode(&f) == nil && !math.IsInf(f, 0) && !math.IsNaN(f) {
			return f
		}
	}
	return n.Value
}

func (n Node) describe() string {
	switch {
	case n.IsMapping():
		return "a mapping"
	case n.IsList():
		return "a list"
	}
	return fmt.Sprintf("%.60q", n.Value)
}
