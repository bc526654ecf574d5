package hunt

import (
	"context"
	"time"
)

// worker plays one run after another, on one control plane for as long as that can be reused.
type worker struct {
	*Hunt
	bench *bench
	// failedResets counts those in a row.
	failedResets int
}

// play also returns how long the run took, with the undoing of the one before and
// without the start of a control plane.
func (w *worker) play(ctx context.Context, p play) (outcome, time.Duration, error) {
	began := time.Now()
	if w.bench != nil && !w.reuse() {
		w.close()
	}
	fresh := w.bench == nil
	if fresh {
		err := w.planes.Acquire(ctx, 1)
		if err != nil {
			return outcome{}, 0, err
		}
		if w.bench, err = w.openBench(ctx); err != nil {
			w.planes.Release(1)
			return outcome{}, 0, err
		}
		began = time.Now()
	}
	result, err := w.bench.perform(p)
	if err != nil {
		w.close()
	}
	if err != nil && !fresh && ctx.Err() == nil {
		// What an earlier run has left may be the cause.
		return w.play(ctx, p)
	}
	return result, time.Since(began), err
}

// reuse says whether the control plane is fit for another run.
func (w *worker) reuse() bool {
	const giveUpAfter = 2
	if !w.workload.repeatable() || w.failedResets >= giveUpAfter {
		return false
	}
	err := w.bench.reset()
	if err == nil {
		w.failedResets = 0
	} else if w.failedResets++; w.failedResets == giveUpAfter && w.bench.Context().Err() == nil {
		w.status("each run needs a control plane of its own, which is slow: %v", err)
	}
	return err == nil
}

func (w *worker) close() {
	if w.bench == nil {
		return
	}
	failed := w.bench.Context().Err() != nil // the run that met the failure has reported it
	if err := w.bench.Close(); err != nil && !failed {
		w.noteError(err)
	}
	w.bench = nil
	w.planes.Release(1)
}

// makeWay leaves the worker's control plane to the replays of a suspect, until they are over.
func (w *worker) makeWay() {
	if w.confirming.Load() {
		w.close()
		w.investigating.Lock()
		defer w.investigating.Unlock()
	}
}
