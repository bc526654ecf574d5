package redact

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// boilerplate is a line that a secret document shares with harmless ones.
var boilerplate = regexp.MustCompile(`^"?(apiVersion|kind|name|namespace)"?:|^-----|[:{\[]$`)

// spellings lists the ways in which output may give a secret: whole or line by
// line, quoted once or twice, and in base64.
func spellings(secret string) []string {
	plain := strings.TrimSpace(secret)
	forms := []string{plain}
	for line := range strings.Lines(plain) {
		if line = strings.TrimSpace(line); len(line) >= shortestLine && !boilerplate.MatchString(line) && line != plain {
			forms = append(forms, line)
		}
	}
	for _, once := range quoted(plain) {
		forms = append(append(forms, once), quoted(once)...)
	}
	forms = append(forms, url.QueryEscape(plain), html.EscapeString(plain),
		base64.StdEncoding.EncodeToString([]byte(secret)), base64.StdEncoding.EncodeToString([]byte(plain)))
	return append(forms, base64Within(plain)...)
}

// quoted gives text as it stands between the quotes of JSON, Go, YAML and the shell.
func quoted(text string) []string {
	strict, _ := json.Marshal(text) // a string always marshals
	relaxed := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(string(strict))
	inside := func(s string) string { return s[1 : len(s)-1] }
	return []string{
		inside(string(strict)), inside(relaxed), inside(strconv.Quote(text)),
		strings.ReplaceAll(text, "'", "''"), strings.ReplaceAll(text, "'", `'"'"'`), strings.ReplaceAll(text, "'", `'\''`),
	}
}

// base64Within gives the characters that depend on text alone, where it is part of
// something longer that was encoded. They differ with its offset.
func base64Within(text string) (forms []string) {
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), text...))
		forms = append(forms, encoded[(offset*8+5)/6:(offset+len(text))*8/6])
	}
	return forms
}
