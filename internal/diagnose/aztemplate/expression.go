package aztemplate

import (
	"strconv"
	"strings"
)

// An expression's value is a string, an int, a bool, nil, a []any or an object. A
// value that cannot be known before deployment is "unresolved": a string that holds
// its own expression between « and ». It can be joined into longer strings, so a
// network and its subnet still match when both are named by one unresolved parameter.
type object map[string]any

// unresolvedSlash replaces a slash in an unresolved value, which must not split NETWORK/SUBNET.
const unresolvedSlash = "∕"

func unresolved(expression string) string {
	return "«" + strings.NewReplacer("«", "", "»", "", "/", unresolvedSlash).Replace(expression) + "»"
}

// IsUnresolved reports whether text depends on something that only a deployment knows.
func IsUnresolved(text string) bool { return strings.Contains(text, "«") }

func hasUnresolved(value any) bool {
	switch v := value.(type) {
	case string:
		return IsUnresolved(v)
	case []any:
		for _, item := range v {
			if hasUnresolved(item) {
				return true
			}
		}
	case object:
		for _, field := range v {
			if hasUnresolved(field) {
				return true
			}
		}
	}
	return false
}

// text is a value as concat and format spell it.
func text(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case int:
		return strconv.Itoa(v)
	case bool:
		if v {
			return "True"
		}
		return "False"
	case nil:
		return ""
	}
	return unresolved("a list or an object")
}

// evaluateString gives the value of a JSON string, which is an expression if it is in brackets.
func (s *scope) evaluateString(source string) any {
	inner, bracketed := strings.CutPrefix(source, "[")
	inner, closed := strings.CutSuffix(inner, "]")
	switch {
	case !bracketed || !closed:
		return source
	case strings.HasPrefix(inner, "["):
		return source[1:]
	}
	p := &parser{scope: s, rest: inner}
	value := p.expression()
	if p.failed || strings.TrimSpace(p.rest) != "" {
		return unresolved(inner)
	}
	return value
}

// parser evaluates as it reads. No function has side effects or fails, so it is safe
// to evaluate both branches of an if.
type parser struct {
	*scope
	rest   string
	failed bool
}

func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimSpace(p.rest), prefix)
	return found
}

func (p *parser) expect(prefix string) { p.failed = p.failed || !p.take(prefix) }

func (p *parser) word() string {
	p.rest = strings.TrimSpace(p.rest)
	rest := strings.TrimLeft(p.rest, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$-")
	word := p.rest[:len(p.rest)-len(rest)]
	p.rest, p.failed = rest, p.failed || word == ""
	return word
}

func (p *parser) expression() any {
	if !p.enter() {
		p.failed = true
		return nil
	}
	defer p.leave()
	value := p.operand()
	for !p.failed {
		switch {
		case p.take("."):
			value = member(value, p.word())
		case p.take("["):
			value = member(value, p.expression())
			p.expect("]")
		default:
			return value
		}
	}
	return nil
}

func (p *parser) operand() any {
	if p.take("'") {
		return p.quoted()
	}
	name := p.word()
	if n, err := strconv.Atoi(name); err == nil {
		return n
	}
	if p.take(".") { // a function of the template's own
		name += "." + p.word()
	}
	p.expect("(")
	var args []any
	for !p.failed && !p.take(")") {
		if len(args) > 0 {
			p.expect(",")
		}
		args = append(args, p.expression())
	}
	return p.call(name, args)
}

func (p *parser) quoted() string {
	var value strings.Builder
	for {
		part, rest, closed := strings.Cut(p.rest, "'")
		value.WriteString(part)
		p.failed = p.failed || !closed
		var doubled bool
		if p.rest, doubled = strings.CutPrefix(rest, "'"); !doubled {
			return value.String()
		}
		value.WriteByte('\'')
	}
}

func member(value, key any) any {
	switch v := value.(type) {
	case object:
		if field, ok := v[strings.ToLower(text(key))]; ok {
			return field
		}
	case []any:
		if i, ok := key.(int); ok && i >= 0 && i < len(v) {
			return v[i]
		}
	}
	return unresolved(text(value) + "." + text(key))
}
