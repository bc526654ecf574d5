package supervisor

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
)

const (
	// maxKept bounds the output that is held in memory. The log file has it all.
	maxKept = 32 << 20
	// maxLine bounds output that never ends a line.
	maxLine = 1 << 20
	// An error quotes this many lines, each up to this length.
	quotedLines, quotedLength = 10, 1000
)

// ErrLogTooLong says that the start of a log is no longer in memory.
var ErrLogTooLong = errors.New("the log has passed 32 MiB, so only its end is left to check; make the program less verbose")

// Log is a program's output, as lines.
type Log struct {
	mu      sync.Mutex
	file    io.WriteCloser
	partial []byte
	lines   []string
	size    int
	// dropped counts the lines that were let go, and latest those written
	// before the latest process began.
	dropped, latest int
}

// Write never fails: a full disk must not break the program's pipe.
func (l *Log) Write(output []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		_, _ = l.file.Write(output)
	}
	for part := range bytes.Lines(output) {
		l.partial = append(l.partial, part...)
		if bytes.HasSuffix(part, []byte("\n")) || len(l.partial) > maxLine {
			l.keepLine()
		}
	}
	return len(output), nil
}

func (l *Log) keepLine() {
	line := strings.ToValidUTF8(strings.TrimRight(string(l.partial), "\r\n"), "\uFFFD")
	l.partial = l.partial[:0]
	l.lines = append(l.lines, line)
	const overhead = 16 // a string's header, so that empty lines count too
	for l.size += len(line) + overhead; l.size > maxKept; l.dropped++ {
		l.size -= len(l.lines[0]) + overhead
		l.lines = l.lines[1:]
	}
}

// endLine completes a line that an exit has cut off.
func (l *Log) endLine() {
	l.mu.Lock()
	cutOff := len(l.partial) > 0
	l.mu.Unlock()
	if cutOff {
		_, _ = l.Write([]byte("\n"))
	}
}

func (l *Log) beginProcess() {
	l.endLine()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest = l.dropped + len(l.lines)
}

// Lines returns every line, across restarts.
func (l *Log) Lines() ([]string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dropped > 0 {
		return nil, ErrLogTooLong
	}
	return slices.Clip(l.lines), nil
}

// Latest returns the lines of the latest process.
func (l *Log) Latest() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.lines[max(0, l.latest-l.dropped):])
}

// panicLine returns the line with which the Go runtime ended the latest process, if it did.
func (l *Log) panicLine() string {
	for _, line := range slices.Backward(l.Latest()) {
		if strings.HasPrefix(line, "panic:") || strings.HasPrefix(line, "fatal error:") {
			return quotable(line)
		}
	}
	return ""
}

// quote returns the last lines of the latest process, to end an error with.
func (l *Log) quote() string {
	l.endLine()
	lines := l.Latest()
	if len(lines) == 0 {
		return "; it has printed nothing"
	}
	text := "; its last lines:"
	for _, line := range lines[max(0, len(lines)-quotedLines):] {
		text += "\n" + quotable(line)
	}
	return text
}

// quotable cuts a long line between words: half of a secret would slip past redaction.
func quotable(line string) string {
	if len(line) <= quotedLength {
		return line
	}
	return line[:strings.LastIndexAny(line[:quotedLength], " \t")+1] + "…"
}

func (l *Log) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		l.file.Close()
		l.file = nil
	}
}
