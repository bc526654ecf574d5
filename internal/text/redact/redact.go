// Package redact keeps credentials out of output: those it has been told of,
// and those that have a known shape.
package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Mask stands where a secret stood.
const Mask = "[redacted]"

// Masking anything shorter would shred ordinary words and numbers.
const (
	shortestSecret = 6
	shortestLine   = 8
)

// shapes match credentials that nobody has named. Group 1 is what to mask. It
// never takes in a quote, so JSON stays JSON.
var shapes = []struct {
	// hints spare most text the pattern: a match holds one of them, in some case.
	hints   []string
	pattern *regexp.Regexp
}{
	{[]string{"bearer "}, regexp.MustCompile(`\b[Bb]earer +([\w.~+/=-]{16,})`)},
	{[]string{"authorization"}, regexp.MustCompile(`(?i:authorization)[\\"':=\[ ]+(?i:bearer|basic) +([\w.~+/=-]+)`)},
	{[]string{"eyj"}, regexp.MustCompile(`(eyJ[\w-]{6,}\.[\w-]{6,}\.[\w-]*)`)},
	{[]string{"private key"}, regexp.MustCompile(`(-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[^"]*?-----END [A-Z ]*PRIVATE KEY-----|(?:[\w+/=\s]|\\[rn])*))`)},
	{[]string{"client-"}, regexp.MustCompile(`client-(?:key|certificate)-data\\?"?: *\\?"?([\w+/=]+)`)},
	{[]string{"sig="}, regexp.MustCompile(`(?:[?&;]|\\u0026)sig=([\w%+/=-]+)`)},
	{[]string{"key=", "client_"}, regexp.MustCompile(`(?:AccountKey|SharedAccessKey|client_secret|client_assertion)=([\w.~%+/=-]+)`)},
	{[]string{"token", "clientsecret", "password"}, regexp.MustCompile(`(?:\btoken|_token|Token|[cC]lientSecret|[pP]assword)\\?"?: *\\?"?([\w.~+/=-]{20,})`)},
}

// Set is the secrets known so far. The zero value is ready, and safe for
// concurrent use.
type Set struct {
	mu sync.RWMutex
	// known holds each spelling by its first bytes, so that a search takes no longer
	// for a run that has met thousands of secrets.
	known map[string][]string
	// starts says which pairs of bytes begin a spelling.
	starts [1 << 16]bool
}

// Add remembers a secret in each spelling that output may give it.
func (s *Set) Add(secret string) {
	if len(strings.TrimSpace(secret)) < shortestSecret {
		return
	}
	forms := spellings(secret)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		s.known = map[string][]string{}
	}
	for _, form := range forms {
		// A secret such as "redacted" would grow with every pass.
		if len(form) < shortestSecret || strings.Contains(Mask, form) {
			continue
		}
		if start := form[:shortestSecret]; !slices.Contains(s.known[start], form) {
			s.known[start], s.starts[pair(form)] = append(s.known[start], form), true
		}
	}
}

func pair(text string) uint16 { return uint16(text[0])<<8 | uint16(text[1]) }

// String returns text with every secret masked.
func (s *Set) String(text string) string {
	// All matches are found before any is replaced: masking one secret first
	// would leave the rest of another that overlaps it.
	return maskSpans(text, s.findKnown(text, findShapes(text)))
}

func maskSpans(text string, found []span) string {
	if len(found) == 0 {
		return text
	}
	slices.SortFunc(found, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	var out strings.Builder
	done := 0
	for _, f := range found {
		if f.from >= done {
			out.WriteString(text[done:f.from])
			out.WriteString(Mask)
		}
		done = max(done, f.to)
	}
	out.WriteString(text[done:])
	return out.String()
}

type span struct{ from, to int }

func findShapes(text string) (found []span) {
	lower := strings.ToLower(text)
	for _, shape := range shapes {
		if !slices.ContainsFunc(shape.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			continue
		}
		for _, m := range shape.pattern.FindAllStringSubmatchIndex(text, -1) {
			found = append(found, span{m[2], m[3]})
		}
	}
	return found
}

func (s *Set) findKnown(text string, found []span) []span {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for at := 0; at+shortestSecret <= len(text); at++ {
		if !s.starts[pair(text[at:])] {
			continue
		}
		for _, form := range s.known[text[at:at+shortestSecret]] {
			if strings.HasPrefix(text[at:], form) {
				found = append(found, span{at, at + len(form)})
			}
		}
	}
	return found
}
