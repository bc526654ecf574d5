package engine

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/relapse/relapse/internal/text/plaintext"
	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/reports"
)

const (
	// maxOfKind bounds each kind of event in run.json. events.jsonl has them all.
	maxOfKind    = 60
	maxEventText = 500
)

// diary is an arm's events, phases and logs.
type diary struct {
	dir     string
	began   time.Time
	secrets *redact.Set

	mu       sync.Mutex
	file     *os.File // nil in a blank diary, and once closed
	buffer   *bufio.Writer
	timeline []reports.Event
	counts   map[reports.EventKind]int
	phases   []reports.Phase
}

// blankDiary keeps nothing.
func blankDiary() *diary { return &diary{began: time.Now()} }

func openDiary(dir string, secrets *redact.Set) (*diary, error) {
	// What an earlier run left here must not pass for this one's evidence.
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(dir, "events.jsonl"))
	if err != nil {
		return nil, err
	}
	return &diary{dir: dir, began: time.Now(), secrets: secrets, file: file, buffer: bufio.NewWriter(file), counts: map[reports.EventKind]int{}}, nil
}

func (d *diary) now() float64 { return time.Since(d.began).Round(time.Millisecond).Seconds() }

func (d *diary) add(kind reports.EventKind, text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.file == nil {
		return
	}
	event := reports.Event{At: d.now(), Kind: kind, Text: d.secrets.String(text)}
	encoder := json.NewEncoder(d.buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(event) // the buffer keeps the error for close
	routine := kind == reports.EventARM && strings.HasPrefix(text, http.MethodGet) && strings.HasPrefix(text[strings.LastIndexByte(text, ' ')+1:], "2")
	if !routine && d.counts[kind] < maxOfKind {
		d.counts[kind]++
		event.Text = plaintext.Cap(event.Text, maxEventText)
		d.timeline = append(d.timeline, event)
	}
}

func (d *diary) enter(phase string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.endPhase()
	d.phases = append(d.phases, reports.Phase{Name: phase, At: d.now()})
}

func (d *diary) endPhase() {
	if n := len(d.phases); n > 0 {
		d.phases[n-1].Seconds = math.Round((d.now()-d.phases[n-1].At)*1000) / 1000
	}
	if d.file != nil {
		_ = d.buffer.Flush() // as in add
	}
}

func (d *diary) log(name string) (io.WriteCloser, error) {
	if d.dir == "" {
		return os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	}
	if filepath.Ext(name) == "" || !strings.ContainsRune(name, '/') {
		name = strings.TrimSuffix(name, ".log") + ".log"
	}
	path := filepath.Join(d.dir, filepath.Clean("/"+name))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	return d.secrets.Writer(file), nil
}

func (d *diary) close(into *reports.Arm) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.endPhase()
	into.Seconds, into.Phases, into.Events = d.now(), d.phases, d.timeline
	err := errors.Join(d.buffer.Flush(), d.file.Close())
	d.file = nil
	if err != nil {
		return fmt.Errorf("write the arm's events: %w", err)
	}
	return nil
}
