package hunt

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/hunt/report"
	"github.com/relapse/relapse/reports"
)

// tally is what came of a suspect's replays.
type tally struct {
	mu sync.Mutex
	// with and without count the replays, and shown those with the fault in which the check broke.
	with, without, shown int
	// doubt says why the replays without the fault do not clear it.
	doubt string
	// failure is why a replay ended in error twice, which says nothing of the suspect.
	failure string
	// recovered says that the check held in a replay whose fault had landed.
	recovered  bool
	components []reports.Component
}

// confirm writes a suspect as a scenario, and has the ordinary engine play that on fresh
// control planes. It is a finding if its check breaks each time, and never without the fault.
func (w *worker) confirm(ctx context.Context, s *suspect) error {
	lead := s.symptoms.Lead()
	finding := w.describe(s)
	if lead.Check == nil && lead.Own == "" {
		finding.Reason = "no check of a scenario can see this difference, so it cannot be confirmed"
		return w.conclude(s, report.Dismissed, finding)
	}
	folder, err := w.writeScenario(s, &finding)
	if err != nil {
		return err
	}
	// An interrupt leaves it there.
	finding.Reason = "the hunt ended before it was confirmed"
	w.update(func(r *report.Hunt) { r.Unconfirmed = append(r.Unconfirmed, finding) })
	loaded, err := w.library.Find(filepath.Join(folder, scenario.FileName))
	if err != nil {
		return err
	}
	w.close()
	w.status("  confirming on fresh control planes: %s", w.short(finding.Title))
	t := w.replay(ctx, loaded[0], w.withoutFault(s, loaded[0]))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if t.failure != "" {
		return fmt.Errorf("a replay of %s failed, so it stays unconfirmed: %s", finding.Name, t.failure)
	}
	finding.Rate, finding.Reason = fmt.Sprintf("%d of %d", t.shown, t.with), t.doubt
	finding.Summary += "\n\n" + w.evidence(t)
	if t.recovered && t.shown == 0 && !lead.Final() {
		w.slow.Store(true)
		s.recovered = true // it has no verdict yet, so no other worker reads this
	}
	switch {
	case t.doubt != "":
		return w.conclude(s, report.Dismissed, finding)
	case t.shown == 0:
		finding.Reason = fmt.Sprintf("on fresh control planes, and given %s to recover, it did not happen again", replayPatience)
		return w.conclude(s, report.Dismissed, finding)
	case t.shown < t.with:
		finding.Reason = "it happened in " + finding.Rate + " replays"
		return w.conclude(s, report.Flaky, finding)
	}
	return w.conclude(s, report.Confirmed, finding)
}

// replay plays a suspect three times with its fault, and twice without. without is nil
// where there is no fault to leave out.
func (w *worker) replay(ctx context.Context, with, without *scenario.Scenario) *tally {
	t := &tally{}
	var running sync.WaitGroup
	w.confirming.Store(true)
	defer w.confirming.Store(false)
	// Those without the fault are needed only if all went wrong with it.
	for i, faulty := range []bool{true, false, true, true, false} {
		if w.planes.Acquire(ctx, 1) != nil {
			break
		}
		running.Go(func() {
			defer w.planes.Release(1)
			t.mu.Lock()
			needless := t.doubt+t.failure != "" || !faulty && (without == nil || t.shown < t.with)
			t.mu.Unlock()
			if needless {
				return
			}
			job := w.job
			if job.Scenario = renamed(with, fmt.Sprintf("replay-%d", i+1)); !faulty {
				job.Scenario = renamed(without, fmt.Sprintf("replay-%d-no-fault", i+1))
			}
			result := w.engine.Run(ctx, job)
			if result.Verdict == reports.Error && ctx.Err() == nil {
				result = w.engine.Run(ctx, job)
			}
			t.add(result, faulty)
		})
	}
	running.Wait()
	return t
}

func (t *tally) add(result reports.Result, faulty bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if result.Verdict == reports.Error {
		t.failure = result.Reason
		return
	}
	if !faulty {
		if t.without++; result.Verdict != reports.Held {
			t.doubt = fmt.Sprintf("without the fault the result was %s too: %s", result.Verdict, result.Reason)
		}
		return
	}
	t.with++
	t.recovered = t.recovered || result.Verdict == reports.Held
	if result.Verdict == reports.Regressed && slices.ContainsFunc(result.Arms[0].Checks, func(c reports.Check) bool { return c.State == reports.StateBroken }) {
		t.shown, t.components = t.shown+1, result.Components
	}
}

// conclude files a suspect, and its scenario with it.
func (h *Hunt) conclude(s *suspect, verdict report.Outcome, f report.Finding) (err error) {
	if f.Scenario != "" {
		if f.Scenario, err = h.file(f, verdict); err != nil {
			return err
		}
	}
	h.update(func(r *report.Hunt) {
		r.Unconfirmed = slices.DeleteFunc(r.Unconfirmed, func(other report.Finding) bool { return other.Name == f.Name })
		switch s.verdict = verdict; verdict {
		case report.Confirmed:
			f.ConfirmedAfter = seconds(time.Since(h.began))
			s.finding, r.Findings = len(r.Findings), append(r.Findings, f)
		case report.Flaky:
			r.Flaky = append(r.Flaky, f)
		default:
			r.Dismissed = append(r.Dismissed, f)
		}
	})
	if verdict != report.Confirmed {
		h.status("  %s: %s", verdict, h.short(f.Reason))
		return nil
	}
	h.status("FINDING %s: %s", filepath.Join(h.settings.Out, f.Scenario), h.short(f.Title))
	if h.settings.Found != nil {
		h.settings.Found(f)
	}
	return nil
}

// file moves a scenario to the folder of its verdict, and returns its new path.
func (h *Hunt) file(f report.Finding, verdict report.Outcome) (string, error) {
	from := filepath.Join(h.settings.Out, path.Dir(f.Scenario))
	defer os.Remove(filepath.Dir(from)) // only an empty folder goes
	if verdict == report.Dismissed {
		return "", os.RemoveAll(from)
	}
	moved := path.Join(report.Folder(verdict), f.Name, scenario.FileName)
	to := filepath.Join(h.settings.Out, path.Dir(moved))
	if err := h.writeSummary(from, f); err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return "", err
	}
	return moved, os.Rename(from, to)
}

// writeSummary redacts first, since a secret that has been escaped is no longer known.
func (h *Hunt) writeSummary(folder string, f report.Finding) error {
	f.Summary = h.engine.Secrets.String(f.Summary)
	return os.WriteFile(filepath.Join(folder, report.SummaryFile), []byte(f.Markdown(h.settings.Seed)), 0o644)
}
