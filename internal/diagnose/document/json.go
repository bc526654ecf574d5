package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
)

// jsonParser reads JSON as ARM does: with comments, trailing commas and strings
// that span lines. encoding/json allows none of them and keeps no lines.
type jsonParser struct {
	tree
	at   int
	line uint32
}

// parseJSON reads the values in text from offset start on.
func parseJSON(text []byte, start int) ([]Value, error) {
	p := &jsonParser{tree: tree{text: text}, at: start, line: uint32(1 + bytes.Count(text[:start], []byte("\n")))}
	// Nearly every token follows one of these, and growing the list would double its cost.
	estimate := 1
	for _, mark := range []string{",", ":", "{", "["} {
		estimate += bytes.Count(text, []byte(mark))
	}
	p.tokens = make([]token, 0, min(estimate, MaxValues))

	var values []Value
	for {
		c, err := p.peek()
		if err != nil || p.at == len(text) {
			return values, err
		}
		if c != '{' && c != '[' {
			remark := toolOutput.Find(text[p.at:min(p.at+4096, len(text))])
			if len(remark) == 0 {
				return nil, p.unexpected("the end of the file")
			}
			p.at += len(remark)
			continue
		}
		values = append(values, Value{&p.tree, uint32(len(p.tokens))})
		if err := p.value(1); err != nil {
			return nil, err
		}
	}
}

// toolOutput matches what az and kubectl print around their output, and Markdown's fences.
var toolOutput = regexp.MustCompile(`^(\x60{3}[^\n]*|\x1b\[[0-9;]*m[^\n]*|(WARNING|Warning|INFO):[^\n]*|[WI][0-9]{4} [0-9:.]+ [^\n]*|The behavior of this command has been altered[^\n]*)`)

func (p *jsonParser) fail(format string, args ...any) error {
	return &Error{Line: int(p.line), Reason: fmt.Sprintf(format, args...)}
}

func (p *jsonParser) unexpected(want string) error {
	if p.at >= len(p.text) {
		return p.fail("the JSON ends where %s should be; the file may be cut short", want)
	}
	found, _, _ := bytes.Cut(p.text[p.at:min(p.at+20, len(p.text))], []byte("\n"))
	return p.fail("not valid JSON: expected %s, found %q", want, bytes.TrimSpace(found))
}

// peek moves past space and comments, and returns the next byte, or 0 at the end.
func (p *jsonParser) peek() (byte, error) {
	text := p.text
	for p.at < len(text) {
		i := p.at
		for i+8 <= len(text) && string(text[i:i+8]) == "        " {
			i += 8
		}
		for i < len(text) && text[i] == ' ' {
			i++
		}
		if p.at = i; i == len(text) {
			break
		}
		switch c := text[i]; c {
		case '\n':
			p.line++
			p.at++
		case '\r':
			if i+1 == len(text) || text[i+1] != '\n' {
				p.line++
			}
			p.at++
		case '\t':
			p.at++
		case '/':
			if err := p.comment(); err != nil {
				return 0, err
			}
		case 0xC2, 0xEF:
			// Web pages indent with no-break spaces, and joined files keep their BOMs.
			rest := bytes.TrimPrefix(bytes.TrimPrefix(text[i:], []byte("\u00A0")), []byte("\uFEFF"))
			if p.at = len(text) - len(rest); p.at == i {
				return c, nil
			}
		default:
			return c, nil
		}
	}
	return 0, nil
}

func (p *jsonParser) comment() error {
	rest := p.text[p.at:]
	switch {
	case bytes.HasPrefix(rest, []byte("//")):
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			end = len(rest)
		}
		p.at += end
	case bytes.HasPrefix(rest, []byte("/*")):
		body, _, closed := bytes.Cut(rest[2:], []byte("*/"))
		if !closed {
			return p.fail("the comment that starts here never ends")
		}
		p.line += uint32(bytes.Count(body, []byte("\n")))
		p.at += len(body) + 4
	default:
		return p.unexpected("a value")
	}
	return nil
}

func (p *jsonParser) value(depth int) error {
	c, err := p.peek()
	switch {
	case err != nil:
		return err
	case len(p.tokens) >= MaxValues:
		return tooMany(int(p.line))
	case c == '"':
		return p.quoted()
	case c == '{':
		return p.container(Object, '}', depth)
	case c == '[':
		return p.container(Array, ']', depth)
	}
	return p.literal()
}

func (p *jsonParser) container(kind Kind, closer byte, depth int) error {
	if depth > MaxDepth {
		return tooDeep(int(p.line))
	}
	index := len(p.tokens)
	p.tokens = append(p.tokens, token{kind: kind, line: p.line})
	p.at++
	for {
		c, err := p.peek()
		if err != nil {
			return err
		}
		if c == closer {
			p.at++
			p.tokens[index].end = uint32(len(p.tokens))
			return nil
		}
		if kind == Object {
			if err := p.key(c); err != nil {
				return err
			}
		}
		if err := p.value(depth + 1); err != nil {
			return err
		}
		switch c, err := p.peek(); {
		case err != nil:
			return err
		case c == ',':
			p.at++
		case c != closer:
			return p.unexpected("a comma or " + string(closer))
		}
	}
}

func (p *jsonParser) key(next byte) error {
	if next != '"' {
		return p.unexpected("a quoted key")
	}
	if err := p.quoted(); err != nil {
		return err
	}
	c, err := p.peek()
	if err == nil && c != ':' {
		return p.unexpected("a colon")
	}
	p.at++
	return err
}

func (p *jsonParser) quoted() error {
	text := p.text
	tok := token{kind: String, line: p.line, start: uint32(p.at + 1)}
	for i := p.at + 1; i < len(text); i++ {
		switch text[i] {
		case '"':
			tok.end, p.at = uint32(i), i+1
			p.tokens = append(p.tokens, tok)
			return nil
		case '\\':
			tok.escaped = true
			i++
		case '\n':
			p.line++
		}
	}
	return &Error{Line: int(tok.line), Reason: "the string that starts here never ends; the file may be cut short"}
}

func (p *jsonParser) literal() error {
	end := p.at
	for ; end < len(p.text); end++ {
		if c := p.text[end]; (c|0x20 < 'a' || c|0x20 > 'z') && (c < '0' || c > '9') && c != '-' && c != '+' && c != '.' {
			break
		}
	}
	tok := token{kind: Literal, line: p.line, start: uint32(p.at), end: uint32(end)}
	switch word := p.text[p.at:end]; {
	case string(word) == "null":
		tok.kind = Null
	case bytes.EqualFold(word, []byte("true")), bytes.EqualFold(word, []byte("false")):
	case !json.Valid(word):
		return p.unexpected("a value")
	}
	p.at = end
	p.tokens = append(p.tokens, tok)
	return nil
}
