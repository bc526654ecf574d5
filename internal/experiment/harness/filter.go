package harness

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// filter is a query over labels, in Ginkgo's notation: ! binds tightest, then
// &&, then || or a comma; /slashes/ hold a regular expression.
type filter func(labels []string) bool

var filterToken = regexp.MustCompile(`&&|\|\||/[^/]*/|[^&|!,()/]+|.`)

type filterParser struct {
	tokens []string
	err    error
}

func parseFilter(query string) (filter, error) {
	p := &filterParser{}
	for _, token := range filterToken.FindAllString(query, -1) {
		if token = strings.TrimSpace(token); token != "" {
			p.tokens = append(p.tokens, token)
		}
	}
	if len(p.tokens) == 0 {
		return func([]string) bool { return true }, nil
	}
	f := p.either()
	if len(p.tokens) > 0 {
		p.fail("an operator")
	}
	if p.err != nil {
		return nil, fmt.Errorf("--label-filter %q: %w", query, p.err)
	}
	return f, nil
}

func (p *filterParser) fail(want string) {
	if p.err != nil {
		return
	}
	p.err = fmt.Errorf("expected %s at the end", want)
	if len(p.tokens) > 0 {
		p.err = fmt.Errorf("expected %s, found %q", want, p.tokens[0])
	}
}

func (p *filterParser) take(tokens ...string) bool {
	if len(p.tokens) == 0 || !slices.Contains(tokens, p.tokens[0]) {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

func (p *filterParser) either() filter {
	left := p.both()
	if !p.take("||", ",") {
		return left
	}
	right := p.either()
	return func(labels []string) bool { return left(labels) || right(labels) }
}

func (p *filterParser) both() filter {
	left := p.term()
	if !p.take("&&") {
		return left
	}
	right := p.both()
	return func(labels []string) bool { return left(labels) && right(labels) }
}

func (p *filterParser) term() filter {
	switch {
	case p.take("!"):
		inner := p.term()
		return func(labels []string) bool { return !inner(labels) }
	case p.take("("):
		inner := p.either()
		if !p.take(")") {
			p.fail(`")"`)
		}
		return inner
	case len(p.tokens) == 0 || p.tokens[0] == "/" || strings.ContainsAny(p.tokens[0][:1], "&|,)"):
		p.fail("a label")
		return nil
	}
	word := p.tokens[0]
	p.tokens = p.tokens[1:]
	matches := func(label string) bool { return strings.EqualFold(label, word) }
	if word[0] == '/' {
		pattern, err := regexp.Compile(strings.Trim(word, "/"))
		if err != nil {
			p.err = err
		}
		matches = pattern.MatchString
	}
	return func(labels []string) bool { return slices.ContainsFunc(labels, matches) }
}
