package child

import (
	"io"
	"strings"
	"sync"
)

const (
	tailBytes = 2048
	tailLines = 10
)

// tail passes output on and remembers its end. It never fails: a full disk
// must not break the program's pipe.
type tail struct {
	mu   sync.Mutex
	next io.Writer
	last []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.next != nil {
		_, _ = t.next.Write(p)
	}
	t.last = append(t.last, p...)
	if extra := len(t.last) - tailBytes; extra > 0 {
		t.last = t.last[:copy(t.last, t.last[extra:])]
		t.cut = true
	}
	return len(p), nil
}

// String holds whole lines only: half of a secret would slip past redaction.
func (t *tail) String() string {
	lines := strings.Split(strings.TrimRight(string(t.last), "\r\n"), "\n")
	if t.cut {
		lines = lines[1:]
	}
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
