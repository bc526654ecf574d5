package hunt

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/relapse/relapse/internal/hunt/oracle"
	"github.com/relapse/relapse/internal/hunt/plan"
	"github.com/relapse/relapse/internal/hunt/report"
	"github.com/relapse/relapse/internal/text/plaintext"
)

// maxErrorsInARow ends a search in which nothing works any more.
const maxErrorsInARow = 3

func (h *Hunt) search(ctx context.Context) error {
	first := &worker{Hunt: h}
	defer first.close()
	whyNot, err := first.learn(ctx)
	if err != nil || whyNot != "" {
		h.update(func(r *report.Hunt) { r.NothingTried = whyNot })
		return err
	}
	plans := h.derive()
	h.status("%s, the most promising first", plaintext.Count(len(plans), "plan"))
	var next atomic.Int64
	var workers errgroup.Group
	for i := range min(h.settings.Parallel, len(plans)) {
		w := first
		if i > 0 {
			w = &worker{Hunt: h}
		}
		workers.Go(func() error {
			defer w.close()
			return w.tryPlans(ctx, plans, &next)
		})
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	for _, p := range h.postponed {
		if ctx.Err() == nil {
			_ = first.lookInto(ctx, p) // the record has the error
		}
	}
	if ctx.Err() != nil || h.hasEnough() {
		return nil
	}
	return first.inspectRestart(ctx)
}

func (w *worker) lookInto(ctx context.Context, p sighting) error {
	err := w.investigate(ctx, p.trial, p.plan, p.outcome)
	if err != nil && ctx.Err() == nil {
		w.noteError(fmt.Errorf("look into %q: %w", p.plan, err))
	}
	return err
}

// derive returns the plans of this shard, and lists them as untried.
func (h *Hunt) derive() []plan.Plan {
	plans := plan.Derive(h.currentModel(), h.settings.Seed)
	h.update(func(r *report.Hunt) {
		if r.Shard != nil {
			plans = slices.DeleteFunc(plans, func(p plan.Plan) bool { return !p.InShard(r.Shard.Index, r.Shard.Count) })
		}
		for _, p := range plans {
			r.Trials = append(r.Trials, report.Trial{Plan: p.String(), Kind: string(p.Kind), Long: p.Duration == plan.LongHold, Outcome: report.Untried})
		}
	})
	return plans
}

// tryPlans takes plans until its budget is spent. Looking into a suspect costs none of that.
func (w *worker) tryPlans(ctx context.Context, plans []plan.Plan, next *atomic.Int64) error {
	left, errorsInARow := w.settings.Budget, 0
	for ; left > 0 && ctx.Err() == nil && !w.hasEnough(); w.makeWay() {
		i := int(next.Add(1) - 1)
		if i >= len(plans) {
			break
		}
		began := time.Now()
		result, took, err := w.playPlan(ctx, &plans[i])
		if ctx.Err() != nil {
			break
		}
		left -= time.Since(began)
		trial := report.Trial{Outcome: report.Passed, Seconds: seconds(took)}
		switch {
		case err != nil:
			trial.Outcome, trial.Detail = report.Errored, err.Error()
		case result.missed != "":
			trial.Outcome, trial.Detail = report.NotReached, result.missed
		case len(result.symptoms) > 0:
			trial.Outcome, trial.Detail = report.Suspect, result.symptoms.Lead().Text
		}
		w.finish(i, trial, left)
		if trial.Outcome == report.Suspect {
			// A subject that has gone wrong may stay so, unless it gets a new process. A check of its exits or its log still remembers.
			if !slices.Contains(w.job.Scenario.ComponentNames(), plans[i].Client) || len(result.run.Broken) > 0 || result.symptoms[0].Oracle == oracle.Exit {
				w.close()
			}
			if suspect := (sighting{i, &plans[i], result}); result.symptoms.Lead().Minor() {
				w.postpone(suspect)
			} else {
				err = w.lookInto(ctx, suspect)
			}
		}
		if errorsInARow++; err == nil {
			errorsInARow = 0
		} else if errorsInARow == maxErrorsInARow {
			return fmt.Errorf("gave up after %d errors in a row, the last: %w", errorsInARow, err)
		}
	}
	return nil
}

// playPlan blames a plan only for what comes after its fault has begun.
func (w *worker) playPlan(ctx context.Context, p *plan.Plan) (result outcome, took time.Duration, err error) {
	for range 2 {
		result, took, err = w.play(ctx, play{script: w.script(p), model: w.currentModel(), familiar: w.familiar})
		if err != nil || len(result.symptoms) == 0 || len(result.run.Stages) > p.Stage {
			return result, took, err
		}
		w.close()
		if _, err := w.addReference(ctx, nil); err != nil {
			return result, took, err
		}
	}
	result.missed = "twice, the run differed before the fault began: " + result.symptoms.Lead().Text
	return result, took, nil
}

func (h *Hunt) hasEnough() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.settings.MaxFindings > 0 && len(h.record.Findings) >= h.settings.MaxFindings
}

// finish records a trial, and shows where the search stands.
func (h *Hunt) finish(i int, trial report.Trial, left time.Duration) {
	var line string
	h.update(func(r *report.Hunt) {
		t := &r.Trials[i]
		t.Outcome, t.Detail, t.Seconds = trial.Outcome, trial.Detail, trial.Seconds
		line = fmt.Sprintf("[%d/%d plans, %s, %s left] %-11s %s",
			r.Count().Tried, len(r.Trials), plaintext.Count(len(r.Findings), "finding"), max(left, 0).Round(time.Second), t.Outcome, t.Plan)
	})
	h.status("%s", line)
}
