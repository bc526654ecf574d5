package harness

import (
	"sync"
	"time"
)

// checkpoints saves the record after each result. Where results come faster than
// a large record can be written, it lets a few gather, so that saving takes at
// most a twentieth of the time.
type checkpoints struct {
	mu        sync.Mutex
	notBefore time.Time
	pending   *time.Timer
	closed    bool
}

func (c *checkpoints) request(save func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || c.pending != nil {
		return
	}
	if wait := time.Until(c.notBefore); wait > 0 {
		c.pending = time.AfterFunc(wait, func() {
			c.mu.Lock()
			c.pending = nil
			c.mu.Unlock()
			c.request(save)
		})
		return
	}
	started := time.Now()
	save()
	c.notBefore = time.Now().Add(20 * time.Since(started))
}

// close saves what is still waiting, and nothing after that.
func (c *checkpoints) close(save func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending != nil {
		c.pending.Stop()
		save()
	}
	c.closed, c.pending = true, nil
}
