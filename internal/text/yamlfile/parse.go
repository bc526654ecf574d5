// Package yamlfile reads YAML strictly, and reports errors by file, line and column.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"go.yaml.in/yaml/v3"

	"github.com/relapse/relapse/internal/text/textfile"
)

const (
	// MaxSize is the largest file that is read.
	MaxSize = 4 << 20
	// maxAliased bounds what aliases may add to a file, in bytes of text.
	maxAliased = MaxSize
	maxDepth   = 200
)

// Error is a mistake at a place in a file.
type Error struct {
	File         string
	Line, Column int
	Err          error
}

func (e *Error) Error() string {
	switch {
	case e.Line == 0:
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	case e.Column == 0:
		return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
	}
	return fmt.Sprintf("%s:%d:%d: %v", e.File, e.Line, e.Column, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// ReadAll reads a file of at most MaxSize.
func ReadAll(name string, open func() (fs.File, error)) ([]byte, error) {
	f, err := open()
	var data []byte
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, MaxSize+1))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	if len(data) > MaxSize {
		return nil, &Error{File: name, Line: 1 + bytes.Count(data, []byte("\n")), Err: errors.New("the file is too large: it passes the limit of 4 MiB here")}
	}
	return data, nil
}

// Load decodes the one document of the file at path into a struct.
func Load(path string, into any) error {
	data, err := ReadAll(path, func() (fs.File, error) { return os.Open(path) })
	if err != nil {
		return err
	}
	root, err := ParseOne(path, data)
	if err != nil {
		return err
	}
	return Decoder{}.Decode(root, into)
}

// ParseOne is Parse for a file that must hold one document.
func ParseOne(name string, data []byte) (Node, error) {
	docs, err := Parse(name, data)
	switch {
	case err != nil:
		return Node{}, err
	case len(docs) == 0:
		return Node{}, &Error{File: name, Line: 1, Err: errors.New("the file is empty")}
	case len(docs) > 1:
		return Node{}, docs[1].Errorf("a second document; the file may hold only one")
	}
	return docs[0], nil
}

// Parse returns the documents that are not empty, with aliases and merge keys
// written out.
func Parse(name string, data []byte) ([]Node, error) {
	data, err := textfile.Decode(data)
	if err != nil {
		return nil, &Error{File: name, Err: err}
	}
	var docs []Node
	flat := flattener{file: name}
	for doc, syntax := range Documents(data) {
		if syntax != nil {
			return nil, &Error{File: name, Line: syntax.Line, Err: syntax}
		}
		if (Node{Node: doc}).IsNull() {
			continue
		}
		root, err := flat.flatten(doc, nil, 0)
		if err != nil {
			return nil, err
		}
		docs = append(docs, Node{root, name})
	}
	return docs, nil
}

type flattener struct {
	file    string
	aliased int
}

// flatten copies n without aliases. via is the outermost alias being followed.
func (f *flattener) flatten(n, via *yaml.Node, depth int) (*yaml.Node, error) {
	if via != nil {
		if f.aliased += 16 + len(n.Value); f.aliased > maxAliased || depth > maxDepth {
			return nil, Node{via, f.file}.Errorf("alias *%s expands too far: aliases may add at most 4 MiB to a file", via.Value)
		}
	}
	if depth > maxDepth {
		return nil, Node{n, f.file}.Errorf("nested deeper than %d levels", maxDepth)
	}
	if n.Kind == yaml.AliasNode {
		if via == nil {
			via = n
		}
		return f.flatten(n.Alias, via, depth+1)
	}
	out := *n
	out.Content = make([]*yaml.Node, len(n.Content))
	for i, child := range n.Content {
		var err error
		if out.Content[i], err = f.flatten(child, via, depth+1); err != nil {
			return nil, err
		}
	}
	if n.Kind == yaml.MappingNode {
		return &out, f.merge(&out)
	}
	return &out, nil
}

// merge rejects duplicate keys, and replaces "<<" with the keys that it merges in.
func (f *flattener) merge(mapping *yaml.Node) error {
	var own, sources []*yaml.Node
	seen := map[string]int{}
	for key, value := range (Node{mapping, f.file}).Pairs() {
		switch {
		case key.Kind != yaml.ScalarNode:
			return key.Errorf(`a key must be plain text; inside { } or [ ], put quotes round "${{ name }}"`)
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		case key.Tag == "!!merge":
			sources = append(sources, value.Node)
		case seen[key.Value] > 0:
			return key.Errorf("%q is given twice, first on line %d", key.Value, seen[key.Value])
		default:
			seen[key.Value] = key.Line
			own = append(own, key.Node, value.Node)
		}
	}
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			return Node{source, f.file}.Errorf("only a mapping can be merged with <<")
		}
		for key, value := range (Node{source, f.file}).Pairs() {
			if seen[key.Value] == 0 {
				seen[key.Value] = key.Line
				own = append(own, key.Node, value.Node)
			}
		}
	}
	mapping.Content = own
	return nil
}
