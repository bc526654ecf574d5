package observe

import (
	"encoding/json"
	"io"
	"maps"
	"sync"

	"github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/internal/text/redact"
)

// historyWriter saves entries in the background, so that judging never waits for
// the disk. A nil one saves nothing.
type historyWriter struct {
	mu     sync.Mutex
	queue  []judge.Entry
	closed bool
	queued *sync.Cond
	done   chan struct{}
}

func startHistory(to io.Writer, plan judge.Plan) *historyWriter {
	if to == nil {
		return nil
	}
	h := &historyWriter{done: make(chan struct{})}
	h.queued = sync.NewCond(&h.mu)
	go h.write(to, plan)
	return h
}

func (h *historyWriter) add(e judge.Entry) {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.queue = append(h.queue, e)
	h.queued.Signal()
}

// write drops errors: a full disk cannot change a verdict, and the arm's events report it.
func (h *historyWriter) write(to io.Writer, plan judge.Plan) {
	defer close(h.done)
	lines := json.NewEncoder(to)
	lines.SetEscapeHTML(false)
	_ = lines.Encode(plan)
	for batch := h.take(); len(batch) > 0; batch = h.take() {
		for _, e := range batch {
			objects := make([]judge.Object, len(e.Objects))
			for i, object := range e.Objects {
				objects[i] = Presentable(object)
			}
			e.Objects = objects
			_ = lines.Encode(e)
		}
	}
}

// take returns nothing only once the writer is closed.
func (h *historyWriter) take() []judge.Entry {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.queue) == 0 && !h.closed {
		h.queued.Wait()
	}
	batch := h.queue
	h.queue = nil
	return batch
}

func (h *historyWriter) close() {
	if h == nil {
		return
	}
	h.mu.Lock()
	h.closed = true
	h.queued.Signal()
	h.mu.Unlock()
	<-h.done
}

// Presentable returns an object without its credentials and its managed fields.
func Presentable(object judge.Object) judge.Object {
	object = maps.Clone(redact.Fields(object))
	if metadata, ok := object["metadata"].(judge.Object); ok {
		metadata = maps.Clone(metadata)
		delete(metadata, "managedFields")
		object["metadata"] = metadata
	}
	return object
}
