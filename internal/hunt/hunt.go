// Package hunt searches for bugs in unmodified controllers. It plays a workload without
// faults to learn what is normal, plays it again under each fault that the traces
// suggest, and writes what it can confirm as scenarios.
package hunt

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/relapse/relapse/internal/experiment/engine"
	"github.com/relapse/relapse/internal/experiment/harness"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/hunt/oracle"
	"github.com/relapse/relapse/internal/hunt/report"
	"github.com/relapse/relapse/internal/results/outdir"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/plaintext"
)

const (
	// firstPatience is how long a run gets to recover before it becomes a suspect, and
	// replayPatience how long it gets when the suspect is put to the test.
	firstPatience, replayPatience = 10 * time.Second, 30 * time.Second
)

// Hunt is one search, ready to run.
type Hunt struct {
	settings   *Settings
	library    scenario.Library
	harness    *harness.Harness
	engine     *engine.Engine
	job        engine.Job
	workload   workload
	subjects   []string
	digestSeed maphash.Seed
	began      time.Time

	benches atomic.Int64
	// addsKinds says that the workload's own steps bring CRDs.
	addsKinds atomic.Bool
	// slow says that a suspect has turned out to recover, given longer.
	slow atomic.Bool
	// windows is set by learn, and not changed afterwards.
	windows []time.Duration
	// investigating lets one suspect be looked into at a time, so that no bug is confirmed twice.
	investigating sync.Mutex
	// planes keeps the control planes within --parallel. While confirming is set, the replays get them.
	planes     *semaphore.Weighted
	confirming atomic.Bool

	mu        sync.Mutex
	model     *oracle.Model
	resources []string
	suspects  []*suspect
	// postponed is the runs whose symptoms are looked into after the plans.
	postponed []sighting
	record    report.Hunt
}

// Run searches until the plans or the budget are used up, or ctx ends, and leaves its
// reports in the --out folder. An error is a wrong call; all else is in the record.
func (h *Hunt) Run(ctx context.Context, owner outdir.Owner) (report.Hunt, error) {
	h.began, h.planes = time.Now(), semaphore.NewWeighted(int64(h.settings.Parallel))
	release, err := h.harness.TakeOut(owner, nil)
	if err != nil {
		return report.Hunt{}, err
	}
	defer release()
	err = h.harness.Open(ctx)
	if err == nil {
		err = h.checkTarget()
	}
	if err == nil {
		if err = report.Clear(h.settings.Out, h.job.Scenario.Source); err != nil {
			err = fmt.Errorf("%w: --out: %w", world.ErrUsage, err)
		}
	}
	if errors.Is(err, world.ErrUsage) {
		h.harness.Close(ctx)
		return report.Hunt{}, err
	}
	if err == nil {
		// If the process is killed, an older hunt's results must not pass for its own.
		h.update(func(*report.Hunt) {})
		err = h.search(ctx)
	}
	if err != nil && ctx.Err() == nil {
		h.noteError(err)
	}
	left := h.harness.Close(ctx).Errors
	h.mu.Lock()
	defer h.mu.Unlock()
	h.record.Errors, h.record.Interrupted = append(h.record.Errors, left...), ctx.Err() != nil
	if err := h.save(); err != nil {
		h.record.Errors = append(h.record.Errors, err.Error())
	}
	return h.record.Redacted(h.engine.Secrets.String), nil
}

func (h *Hunt) checkTarget() error {
	if why := h.engine.Skips(h.job); why != "" {
		return fmt.Errorf("%w: %s %s", world.ErrUsage, h.job.Scenario.Name, why)
	}
	return nil
}

// update changes the record and saves it, marked as interrupted until Run ends.
func (h *Hunt) update(change func(*report.Hunt)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(&h.record)
	_ = h.save() // the last write meets the error again, and reports it
}

func (h *Hunt) save() error {
	h.record.Seconds = seconds(time.Since(h.began))
	return report.Write(h.settings.Out, h.record.Redacted(h.engine.Secrets.String))
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()/10) / 100 }

func (h *Hunt) noteError(err error) {
	h.update(func(r *report.Hunt) { r.Errors = append(r.Errors, err.Error()) })
}

func (h *Hunt) status(format string, args ...any) {
	if h.settings.Status != nil {
		h.settings.Status(h.engine.Secrets.String(fmt.Sprintf(format, args...)))
	}
}

// short makes one line of a text. It redacts first, as half of a secret would slip through later.
func (h *Hunt) short(text string) string {
	return plaintext.Cap(plaintext.Line(h.engine.Secrets.String(text)), 400)
}

func (h *Hunt) patience() time.Duration {
	if h.slow.Load() {
		return replayPatience
	}
	return firstPatience
}

func (h *Hunt) currentModel() *oracle.Model {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.model
}

func (h *Hunt) resourcesInUse() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clip(h.resources)
}

func (h *Hunt) noteResources(objects []oracle.Object) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, o := range objects {
		if !slices.Contains(h.resources, o.Resource) {
			h.resources = append(h.resources, o.Resource)
		}
	}
}
