package document

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/relapse/relapse/internal/text/yamlfile"
)

func parseYAML(text []byte) (File, error) {
	if len(text) > MaxYAMLBytes {
		return File{}, TooLarge(MaxYAMLBytes)
	}
	text = stripNoise(text)
	if documents, ok := parseLongList(text); ok {
		return File{Documents: documents}, nil
	}
	b := newBuilder(text)
	documents, err := b.stream(mask(text), 0)
	var parseErr *Error
	if !errors.As(err, &parseErr) || parseErr.Limit || !substitution.Match(text) {
		return File{Documents: documents}, err
	}

	// Parse the documents one by one, so that an unrendered template does not hide the others.
	var file File
	line := 0
	for _, part := range splitDocuments(text) {
		documents, err := b.stream(mask(part), line)
		switch {
		case err == nil:
			file.Documents = append(file.Documents, documents...)
		case structural.Match(part):
			template := Template{Line: line + 1}
			if m := kindLine.FindSubmatch(part); m != nil {
				template.Kind = string(m[1])
			}
			file.Templates = append(file.Templates, template)
		default:
			return File{}, err
		}
		line += bytes.Count(part, []byte("\n"))
	}
	return file, nil
}

var (
	// structural matches a placeholder that stands for lines, not for a value.
	structural = regexp.MustCompile(`(?m)^\s*(\{\{|\$\{|\{%)|\{\{-|\{\{[^}\n]*$`)
	kindLine   = regexp.MustCompile(`(?m)^kind:\s*["']?(\w+)`)
)

// stripNoise blanks the warnings and fences around the YAML, and keeps the lines in place.
func stripNoise(text []byte) []byte {
	// Text copied from a web page may be indented with no-break spaces, which would
	// silently make every key top-level. A BOM inside the text comes from concatenated
	// files.
	for mark, with := range map[string]string{"\u00A0": " ", "\uFEFF": ""} {
		if bytes.Contains(text, []byte(mark)) {
			text = bytes.ReplaceAll(text, []byte(mark), []byte(with))
		}
	}
	if body, fenced := bytes.CutSuffix(bytes.TrimRight(text, " \r\n"), []byte("\n```")); fenced {
		text = body
	}
	lines := 0
	for toolOutput.Match(text[:min(len(text), 64)]) {
		_, text, _ = bytes.Cut(text, []byte("\n"))
		lines++
	}
	if lines == 0 {
		return text
	}
	return append(bytes.Repeat([]byte("\n"), lines), text...)
}

func splitDocuments(text []byte) [][]byte {
	var parts [][]byte
	start, offset := 0, 0
	for line := range bytes.Lines(text) {
		if rest, ok := bytes.CutPrefix(line, []byte("---")); ok && (len(rest) == 0 || rest[0] <= ' ') {
			parts, start = append(parts, text[start:offset]), offset
		}
		offset += len(line)
	}
	return append(parts, text[start:])
}

// builder turns YAML nodes into tokens, with aliases and merge keys spelt out.
type builder struct {
	tree
	// budget bounds what aliases may expand to.
	budget int
	// lineOffset is the number of lines before the text being read.
	lineOffset int
	// spans caches the token of each aliased scalar, so that its text is stored once.
	spans map[*yaml.Node]token
}

func newBuilder(text []byte) *builder { return &builder{budget: min(MaxValues, 1<<20+4*len(text))} }

func (b *builder) stream(text []byte, lineOffset int) ([]Value, error) {
	b.lineOffset, b.spans = lineOffset, map[*yaml.Node]token{}
	var documents []Value
	for node, syntax := range yamlfile.Documents(text) {
		if syntax != nil {
			return nil, b.explain(syntax)
		}
		for _, root := range splitConcatenated(node) {
			document := Value{&b.tree, uint32(len(b.tokens))}
			if err := b.add(root, 1, false); err != nil {
				return nil, err
			}
			if document.IsSet() {
				documents = append(documents, document)
			}
		}
	}
	return documents, nil
}

func (b *builder) explain(syntax *yamlfile.SyntaxError) error {
	parseErr := &Error{Reason: syntax.Error()}
	if syntax.Line > 0 {
		parseErr.Line = b.lineOffset + syntax.Line
	}
	if strings.Contains(parseErr.Reason, "max depth") {
		return tooDeep(parseErr.Line)
	}
	return parseErr
}

// splitConcatenated splits objects that were appended to one file with no --- between them. Read
// as one mapping, all but the last would be silently lost.
func splitConcatenated(root *yaml.Node) []*yaml.Node {
	if root.Kind != yaml.MappingNode || len(root.Content) == 0 {
		return []*yaml.Node{root}
	}
	var roots []*yaml.Node
	for i := 0; i < len(root.Content); i += 2 {
		if key := root.Content[i]; key.Value == root.Content[0].Value && (i == 0 || key.Tag != "!!merge") {
			roots = append(roots, &yaml.Node{Kind: yaml.MappingNode, Line: key.Line})
		}
		last := roots[len(roots)-1]
		last.Content = append(last.Content, root.Content[i:i+2]...)
	}
	return roots
}

func (b *builder) spend(node *yaml.Node, depth int) error {
	if depth > MaxDepth {
		return tooDeep(b.lineOffset + node.Line)
	}
	if b.budget--; b.budget < 0 {
		return &Error{b.lineOffset + node.Line, "its aliases expand past the limit", true}
	}
	return nil
}

func (b *builder) add(node *yaml.Node, depth int, aliased bool) error {
	if err := b.spend(node, depth); err != nil {
		return err
	}
	index := len(b.tokens)
	b.tokens = append(b.tokens, token{line: uint32(b.lineOffset + node.Line)})
	switch node.Kind {
	case yaml.AliasNode:
		b.tokens = b.tokens[:index]
		return b.add(node.Alias, depth, true)
	case yaml.MappingNode:
		b.tokens[index].kind = Object
		if err := b.fields(node, depth, aliased); err != nil {
			return err
		}
	case yaml.SequenceNode:
		b.tokens[index].kind = Array
		for _, item := range node.Content {
			if err := b.add(item, depth+1, aliased); err != nil {
				return err
			}
		}
	default:
		b.tokens[index] = b.scalar(node, aliased)
		return nil
	}
	b.tokens[index].end = uint32(len(b.tokens))
	return nil
}

func (b *builder) scalar(node *yaml.Node, aliased bool) token {
	if tok, ok := b.spans[node]; ok {
		return tok
	}
	tok := token{kind: String, line: uint32(b.lineOffset + node.Line), start: uint32(len(b.text))}
	switch node.Tag {
	case "!!null":
		tok.kind = Null
	case "!!bool", "!!int", "!!float":
		tok.kind = Literal
	}
	b.text = append(b.text, unmask(node.Value)...)
	tok.end = uint32(len(b.text))
	if aliased {
		b.spans[node] = tok
	}
	return tok
}

// fields adds what a mapping merges before its own fields, since the last of equal keys wins.
func (b *builder) fields(node *yaml.Node, depth int, aliased bool) error {
	for i := 0; i+1 < len(node.Content); i += 2 {
		if node.Content[i].Tag == "!!merge" {
			if err := b.merge(node.Content[i+1], depth+1); err != nil {
				return err
			}
		}
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := node.Content[i]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Tag == "!!merge" {
			continue
		}
		b.tokens = append(b.tokens, b.scalar(key, aliased || key != node.Content[i]))
		b.tokens[len(b.tokens)-1].kind = String
		if err := b.add(node.Content[i+1], depth+1, aliased); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) merge(source *yaml.Node, depth int) error {
	if err := b.spend(source, depth); err != nil {
		return err
	}
	switch source.Kind {
	case yaml.AliasNode:
		return b.merge(source.Alias, depth+1)
	case yaml.MappingNode:
		return b.fields(source, depth, true)
	case yaml.SequenceNode:
		for _, item := range slices.Backward(source.Content) {
			if err := b.merge(item, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	return &Error{Line: b.lineOffset + source.Line, Reason: "not valid YAML: << takes a mapping or a list of them"}
}
