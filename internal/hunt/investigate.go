package hunt

import (
	"context"
	"slices"
	"time"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/hunt/oracle"
	"github.com/relapse/relapse/internal/hunt/plan"
	"github.com/relapse/relapse/internal/hunt/report"
)

const (
	// maxAttempts is how many plans with the same symptoms are put to the test, if none is confirmed.
	maxAttempts = 2
	shrinkTries = 5
)

// suspect is a run that has gone wrong, and what has come of looking into it.
type suspect struct {
	plan.Case
	outcome
	// first is the symptoms from before it was shrunk.
	first oracle.Symptoms
	// reference is the same steps without the fault.
	reference oracle.Run

	// verdict is empty while it is being looked into. finding is then its place among the findings.
	verdict report.Outcome
	finding int
	// recovered says that it was only slow. A later run, which gets longer, may show the same for good.
	recovered bool
}

func (s *suspect) like(symptoms oracle.Symptoms) bool {
	return oracle.SameBug(s.first, symptoms) || oracle.SameBug(s.symptoms, symptoms)
}

// followsRestart says that the leading symptom came with the restart of the quiet subjects.
// An exit or a panic before that would have ended the run.
func (s *suspect) followsRestart() bool {
	return s.run.Restart != nil && slices.Contains([]oracle.Name{oracle.RestartChanges, oracle.Exit, oracle.Panic}, s.symptoms.Lead().Oracle)
}

func (h *Hunt) addSuspect(s *suspect) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.suspects = append(h.suspects, s)
}

// settled returns the suspect that answers for these symptoms, if they need no further look.
func (h *Hunt) settled(symptoms oracle.Symptoms) (answer *suspect, attempts int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.suspects {
		if s.verdict == "" || s.recovered && s.hasty || !s.like(symptoms) {
			continue
		}
		if attempts++; s.verdict == report.Confirmed {
			return s, attempts
		} else if attempts >= maxAttempts {
			answer = s
		}
	}
	return answer, attempts
}

// sighting is a plan whose run has shown symptoms.
type sighting struct {
	trial int
	plan  *plan.Plan
	outcome
}

// postpone keeps a minor symptom from holding up the search for worse ones.
func (h *Hunt) postpone(p sighting) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.postponed = append(h.postponed, p)
}

// familiar says that symptoms are those of a finding. Any others are waited out, since they may go away.
func (h *Hunt) familiar(symptoms oracle.Symptoms) bool {
	s, _ := h.settled(symptoms)
	return s != nil && s.verdict == report.Confirmed
}

// investigate decides what to make of a plan whose run has symptoms.
func (w *worker) investigate(ctx context.Context, trial int, p *plan.Plan, result outcome) error {
	if !w.familiar(result.symptoms) {
		if !w.investigating.TryLock() {
			w.close() // the other suspect's replays need the control plane
			w.investigating.Lock()
		}
		defer w.investigating.Unlock()
	}
	s, _ := w.settled(result.symptoms)
	if s == nil && w.hasEnough() {
		return nil
	} else if s == nil {
		s = &suspect{Case: plan.Whole(p, len(result.run.Stages)-1), outcome: result}
		w.status("  %s", w.short(result.symptoms.Lead().Text))
		excuse, err := w.excuse(ctx, s)
		if err != nil || excuse != "" {
			return w.acquit(trial, excuse, err)
		}
		if s, err = w.settle(ctx, s); err != nil {
			return err
		}
	}
	w.update(func(r *report.Hunt) {
		t := &r.Trials[trial]
		if t.Outcome = s.verdict; s.verdict == report.Confirmed {
			f := &r.Findings[s.finding]
			t.Finding, f.Plans = f.Name, append(f.Plans, t.Plan)
		}
	})
	return nil
}

// settle puts a suspect to the test, unless an earlier one has the symptoms that were not excused.
func (w *worker) settle(ctx context.Context, s *suspect) (*suspect, error) {
	earlier, attempts := w.settled(s.symptoms)
	if earlier != nil {
		return earlier, nil
	}
	s.first, s.reference = s.symptoms, w.currentModel().References[0]
	// A smaller case may be a less reliable one, so a second attempt takes the case as it is.
	if attempts == 0 {
		w.shrink(ctx, s)
	}
	w.addSuspect(s)
	return s, w.confirm(ctx, s)
}

func (h *Hunt) acquit(trial int, excuse string, err error) error {
	if err == nil {
		h.status("  no finding: %s", excuse)
		h.update(func(r *report.Hunt) { r.Trials[trial].Outcome, r.Trials[trial].Detail = report.Passed, excuse })
	}
	return err
}

// excuse looks for an innocent cause of a suspect's symptoms, and drops those that have one.
func (w *worker) excuse(ctx context.Context, s *suspect) (string, error) {
	// The clock, or this control plane, may be what differs. So a further reference takes as long, here and now.
	last := len(s.run.Stages) - 1
	linger := map[int]time.Duration{last: s.run.Stages[last].Ended.Sub(s.run.Stages[last].Began)}
	model, err := w.addReference(ctx, linger)
	if err != nil {
		return "", err
	}
	if s.symptoms = model.Judge(s.run); len(s.symptoms) == 0 {
		return "fault-free runs differ in the same way", nil
	}
	if !s.Plan.Across {
		return "", nil
	}
	// A status's time says that a state was passed through, and the next step may have come first.
	if s.symptoms = slices.DeleteFunc(s.symptoms, func(x oracle.Symptom) bool { return x.OnlyATime }); len(s.symptoms) == 0 {
		return "the next step overtook this one, and only a status's timestamp shows it", nil
	}
	if kind, _ := kindOf(w.workload.stages[s.Plan.Stage].steps[0]); kind == "delete" {
		return "", nil
	}
	return w.excuseSkippedStep(ctx, s, model)
}

// addReference plays one more fault-free run, and returns what is normal with it.
func (w *worker) addReference(ctx context.Context, linger map[int]time.Duration) (*oracle.Model, error) {
	further, _, err := w.play(ctx, play{script: w.script(nil), earlier: w.currentModel(), linger: linger})
	if err != nil || len(further.run.Stages) != len(w.workload.stages) || further.unmet != "" {
		return w.currentModel(), err
	}
	return w.setReferences(append(slices.Clip(w.currentModel().References), further.run)), nil
}

// excuseSkippedStep allows a subject that could not see one step before the next to end
// as if that step had never been taken. A deletion is different: it has effects that stay.
func (w *worker) excuseSkippedStep(ctx context.Context, s *suspect, model *oracle.Model) (string, error) {
	script := w.script(nil)
	script.stages = slices.Clone(script.stages[:len(s.run.Stages)])
	script.stages[s.Plan.Stage] = stage{}
	skipped, _, err := w.play(ctx, play{script: script})
	if ctx.Err() != nil {
		return "", err
	}
	if err != nil || skipped.unmet != "" || len(skipped.run.Stages) != len(s.run.Stages) {
		// With nothing to compare with, only what is wrong in any run counts. A subject whose write was held did see the step.
		s.symptoms = slices.DeleteFunc(s.symptoms, func(x oracle.Symptom) bool { return x.Oracle == oracle.EndState && s.Plan.Kind != apiproxy.HoldWrite })
	} else {
		same := model.Judge(skipped.run)
		s.symptoms = slices.DeleteFunc(s.symptoms, func(x oracle.Symptom) bool { return same.Has(x.Key) })
	}
	if len(s.symptoms) == 0 {
		return "the subject saw two steps as one, and may end differently for that", nil
	}
	return "", nil
}

// shrink replaces a suspect's case with a smaller one that has the same leading symptom.
func (w *worker) shrink(ctx context.Context, s *suspect) {
	key := s.symptoms.Lead().Key
	// An own check speaks of the whole workload, and a restart is judged at its end.
	if s.symptoms.Lead().Own != "" || s.run.Restart != nil {
		return
	}
	steps, model := s.Steps, w.currentModel()
	s.Case = plan.Shrink(s.Case, shrinkTries, func(c plan.Case) bool {
		script := script{w.workload.only(c.Steps), w.subjects, pick(w.windows, c.Steps), c.Plan}
		judge := model
		if !slices.Equal(c.Steps, steps) {
			if judge = w.learnPart(ctx, script); judge == nil {
				return false
			}
		}
		result, _, err := w.play(ctx, play{script: script, model: judge, familiar: func(oracle.Symptoms) bool { return true }})
		symptom, shows := result.symptoms.Find(key)
		if shows = shows && err == nil && symptom.Check != nil && symptom.Stage == len(c.Steps); shows {
			others := slices.DeleteFunc(result.symptoms, func(x oracle.Symptom) bool { return x.Key == key || !s.first.Has(x.Key) })
			steps, model = c.Steps, judge
			s.run, s.symptoms, s.reference = result.run, append(oracle.Symptoms{symptom}, others...), judge.References[0]
		}
		return shows
	})
}

// learnPart learns what is normal for a part of the workload. It returns nil if that cannot be played.
func (w *worker) learnPart(ctx context.Context, s script) *oracle.Model {
	var references []oracle.Run
	s.plan, s.stages = nil, slices.Clone(s.stages)
	// A wait for what a dropped step would have brought about takes long to fail.
	for i := 1; i < len(s.stages); i++ {
		s.stages[i].waits = nil
	}
	for range 2 {
		result, _, err := w.play(ctx, play{script: s})
		if err != nil || result.unmet != "" || len(result.symptoms) > 0 {
			return nil
		}
		references = append(references, result.run)
	}
	return oracle.Learn(references)
}
