package engine

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/plaintext"
	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/reports"
)

const (
	// maxOfKind bounds each kind of event in run.json. events.jsonl has them all.
	maxOfKind    = 60
	maxEventText = 500
)

// eventLog is an arm's events and phases.
type eventLog struct {
	began   time.Time
	secrets *redact.Set

	mu       sync.Mutex
	file     io.WriteCloser // nil in a log that discards, and once closed
	buffer   *bufio.Writer
	timeline []reports.Event
	counts   map[reports.EventKind]int
	phases   []reports.Phase
}

func discardingEventLog() *eventLog { return &eventLog{began: time.Now()} }

func openEventLog(files *armFiles) (*eventLog, error) {
	file, err := files.open(eventsFile)
	if err != nil {
		return nil, err
	}
	return &eventLog{began: time.Now(), secrets: files.secrets, file: file, buffer: bufio.NewWriter(file), counts: map[reports.EventKind]int{}}, nil
}

func (d *eventLog) now() float64 { return time.Since(d.began).Round(time.Millisecond).Seconds() }

func (d *eventLog) add(kind reports.EventKind, text string) { d.write(kind, text, true) }

// azureCall leaves successful reads off the timeline, which polls would fill.
func (d *eventLog) azureCall(call world.AzureCall) {
	d.write(reports.EventARM, call.String(), call.Method != http.MethodGet || call.Status/100 != 2)
}

func (d *eventLog) write(kind reports.EventKind, text string, onTimeline bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.file == nil {
		return
	}
	event := reports.Event{At: d.now(), Kind: kind, Text: d.secrets.String(text)}
	encoder := json.NewEncoder(d.buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(event) // the buffer keeps the error for close
	if onTimeline && d.counts[kind] < maxOfKind {
		d.counts[kind]++
		event.Text = plaintext.Cap(event.Text, maxEventText)
		d.timeline = append(d.timeline, event)
	}
}

func (d *eventLog) enter(phase string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.endPhase()
	d.phases = append(d.phases, reports.Phase{Name: phase, At: d.now()})
}

func (d *eventLog) endPhase() {
	if n := len(d.phases); n > 0 {
		d.phases[n-1].Seconds = math.Round((d.now()-d.phases[n-1].At)*1000) / 1000
	}
	if d.file != nil {
		_ = d.buffer.Flush() // as in add
	}
}

func (d *eventLog) close(into *reports.Arm) error {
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
