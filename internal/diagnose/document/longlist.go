package document

import (
	"bytes"
	"regexp"
	"slices"
)

// batchBytes is how much of a long list the YAML library gets at a time. Its
// nodes take some twenty times the memory of their text.
const batchBytes = 1 << 20

var (
	listHead = regexp.MustCompile(`^\s*apiVersion: v1\r?\nitems:\r?\n`)
	nextItem = []byte("\n- apiVersion: ")
	// topLevel matches a line that is no part of any item.
	topLevel = regexp.MustCompile(`^[^- \r\n]|^--`)
)

// parseLongList reads the output of kubectl get -o yaml in batches. It returns false
// for other or invalid input, which is then parsed in the ordinary way.
func parseLongList(text []byte) ([]Value, bool) {
	head := listHead.Find(text[:min(len(text), 256)])
	if head == nil || len(text) < 2*batchBytes {
		return nil, false
	}
	b := newBuilder(text)
	var documents []Value
	rest, skipped := text[len(head):], 0
	for len(rest) > batchBytes {
		end := bytes.Index(rest[batchBytes:], nextItem)
		if end < 0 {
			break
		}
		batch := rest[:batchBytes+end+1]
		for line := range bytes.Lines(batch) {
			if line[0] != ' ' && topLevel.Match(line) {
				return nil, false
			}
		}
		items, err := b.stream(batch, bytes.Count(head, []byte("\n"))+skipped)
		if err != nil {
			return nil, false
		}
		documents = append(documents, items...)
		rest, skipped = rest[len(batch):], skipped+bytes.Count(batch, []byte("\n"))
	}
	last, err := b.stream(slices.Concat(head, bytes.Repeat([]byte("\n"), skipped), rest), 0)
	return append(documents, last...), err == nil
}
