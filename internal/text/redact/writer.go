package redact

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"sync"
)

// longestHeld bounds the memory that output without line ends can take.
const longestHeld = 1 << 20

var keyStart = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----\s*\n`)

// Writer masks what is written to w. It holds a line back until it is whole,
// so a secret split across writes is still caught. Close writes the rest, and
// closes w if that is an io.Closer.
func (s *Set) Writer(w io.Writer) io.WriteCloser { return &writer{set: s, to: w} }

type writer struct {
	set *Set
	to  io.Writer

	mu   sync.Mutex
	held []byte
}

func (w *writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held = append(w.held, p...)
	return len(p), w.flush(ready(w.held))
}

// ready is how much of held can be judged now: whole lines, up to any private
// key whose end has yet to come.
func ready(held []byte) int {
	if len(held) > longestHeld {
		return len(held)
	}
	whole := bytes.LastIndexByte(held, '\n') + 1
	for _, key := range keyStart.FindAllIndex(held[:whole], -1) {
		if !bytes.Contains(held[key[1]:whole], []byte("-----END ")) {
			return bytes.LastIndexByte(held[:key[0]], '\n') + 1
		}
	}
	return whole
}

func (w *writer) flush(n int) error {
	if n == 0 {
		return nil
	}
	_, err := io.WriteString(w.to, w.set.String(string(w.held[:n])))
	w.held = w.held[:copy(w.held, w.held[n:])]
	return err
}

func (w *writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.flush(len(w.held))
	if closer, ok := w.to.(io.Closer); ok {
		err = errors.Join(err, closer.Close())
	}
	return err
}
