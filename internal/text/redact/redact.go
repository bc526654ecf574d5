// Package redact keeps credentials out of output: those it has been told of,
// and those that have a known shape.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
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
var shapes = []*regexp.Regexp{
	regexp.MustCompile(`\b[Bb]earer +([\w.~+/=-]{16,})`),
	regexp.MustCompile(`(?i:authorization)[\\"':=\[ ]+(?i:bearer|basic) +([\w.~+/=-]+)`),
	regexp.MustCompile(`(eyJ[\w-]{6,}\.[\w-]{6,}\.[\w-]*)`),
	regexp.MustCompile(`(-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[^"]*?-----END [A-Z ]*PRIVATE KEY-----|(?:[\w+/=\s]|\\[rn])*))`),
	regexp.MustCompile(`client-(?:key|certificate)-data\\?"?: *\\?"?([\w+/=]+)`),
	regexp.MustCompile(`(?:[?&;]|\\u0026)sig=([\w%+/=-]+)`),
	regexp.MustCompile(`(?:AccountKey|SharedAccessKey|client_secret|client_assertion)=([\w.~%+/=-]+)`),
	regexp.MustCompile(`(?:\btoken|_token|Token|[cC]lientSecret|[pP]assword)\\?"?: *\\?"?([\w.~+/=-]{20,})`),
}

// boilerplate is a line that a secret document shares with harmless ones.
var boilerplate = regexp.MustCompile(`^"?(apiVersion|kind|name|namespace)"?:|^-----|[:{\[]$`)

// Set is the secrets known so far. The zero value is ready, and safe for
// concurrent use.
type Set struct {
	mu    sync.RWMutex
	known map[string]struct{}
}

// Add remembers a secret in the spellings that output gives it: plain, base64,
// quoted for JSON or a URL, and line by line.
func (s *Set) Add(secret string) {
	plain := strings.TrimSpace(secret)
	if len(plain) < shortestSecret {
		return
	}
	quoted, _ := json.Marshal(plain) // a string always marshals
	forms := []string{
		plain, string(quoted[1 : len(quoted)-1]), url.QueryEscape(plain),
		base64.StdEncoding.EncodeToString([]byte(secret)),
		base64.StdEncoding.EncodeToString([]byte(plain)),
	}
	for line := range strings.Lines(plain) {
		if line = strings.TrimSpace(line); len(line) >= shortestLine && !boilerplate.MatchString(line) {
			forms = append(forms, line)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		s.known = map[string]struct{}{}
	}
	for _, form := range forms {
		s.known[form] = struct{}{}
	}
}

// String returns text with every secret masked.
func (s *Set) String(text string) string {
	// All matches are found before any is replaced: masking one secret first
	// would leave the rest of another that overlaps it.
	found := s.find(text)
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

func (s *Set) find(text string) []span {
	var found []span
	for _, shape := range shapes {
		for _, m := range shape.FindAllStringSubmatchIndex(text, -1) {
			found = append(found, span{m[2], m[3]})
		}
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for secret := range s.known {
		for at := 0; ; at++ {
			next := strings.Index(text[at:], secret)
			if next < 0 {
				break
			}
			at += next
			found = append(found, span{at, at + len(secret)})
		}
	}
	return found
}
