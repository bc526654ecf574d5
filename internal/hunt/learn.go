package hunt

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/component/apitrace"
	"github.com/relapse/relapse/internal/hunt/oracle"
	"github.com/relapse/relapse/internal/hunt/plan"
	"github.com/relapse/relapse/internal/hunt/report"
)

const (
	// A hunt starts from firstReferences, and adds one for each new suspect.
	firstReferences, mostReferences = 3, 12
	// firstWindow is the silence that ends a stage while the subject's pace is unknown.
	firstWindow = 3 * time.Second
)

func (h *Hunt) script(p *plan.Plan) script { return script{h.workload, h.subjects, h.windows, p} }

// learn plays the fault-free runs, and looks into whatever is wrong with them. It
// says why no plan can be tried, if so.
func (w *worker) learn(ctx context.Context) (whyNot string, err error) {
	w.windows = slices.Repeat([]time.Duration{firstWindow}, len(w.workload.stages))
	var references []oracle.Run
	var model *oracle.Model
	var took time.Duration
	for i := range firstReferences {
		w.status("fault-free run %d of %d", i+1, firstReferences)
		result, length, err := w.play(ctx, play{script: w.script(nil), earlier: model, survey: i == 0, restart: i == 0})
		if err != nil {
			return "", fmt.Errorf("a fault-free run failed: %w", err)
		}
		if result.unmet != "" || len(result.symptoms) > 0 {
			return w.brokenReference(ctx, result)
		}
		// Only the last one is paced as the plans will be.
		references, took = append(references, result.run), length
		if model = oracle.Learn(references); !wrote(references[0]) {
			return fmt.Sprintf("%s changed nothing during the exercise; check --subject, and that the workload waits for slow work", strings.Join(w.subjects, " and ")), nil
		}
		for stage := range w.windows {
			w.windows[stage] = time.Duration(float64(oracle.Window(references, stage)) / w.engine.TimeScale).Round(time.Millisecond)
		}
	}
	model = w.setReferences(references)
	w.update(func(r *report.Hunt) { r.ReferenceSeconds = seconds(took) })
	if masked := masksOf(model); len(masked) > 0 {
		w.status("masked, since they differ between fault-free runs:\n  %s", strings.Join(masked, "\n  "))
	} else {
		w.status("masked: nothing, since the fault-free runs agree")
	}
	for _, run := range references {
		symptoms := model.Inspect(run)
		if len(symptoms) == 0 {
			continue
		}
		// What a restart changes is slow to look into, and keeps no plan from being judged.
		if symptoms.Lead().Oracle == oracle.RestartChanges {
			w.status("to be looked into after the plans: %s", w.short(symptoms.Lead().Text))
			continue
		}
		if err := w.confirmFaultFree(ctx, run, symptoms); err != nil {
			return "", err
		}
		break
	}
	if !model.Comparable() {
		return "the fault-free runs cannot be compared: each leaves a different number of objects", nil
	}
	return "", nil
}

func masksOf(model *oracle.Model) []string { return append(model.Masked(), model.Usual()...) }

func wrote(run oracle.Run) bool {
	return slices.ContainsFunc(run.Stages[1:], func(s oracle.Stage) bool {
		return slices.ContainsFunc(s.Trace, func(e apitrace.Entry) bool { return e.Verb.IsWrite() && e.Changes() })
	})
}

func (h *Hunt) setReferences(references []oracle.Run) *oracle.Model {
	if len(references) > mostReferences {
		references = slices.Delete(slices.Clone(references), firstReferences, firstReferences+1)
	}
	model := oracle.Learn(references)
	h.update(func(r *report.Hunt) { h.model, r.Masked, r.References = model, masksOf(model), len(references) })
	return model
}

// brokenReference deals with a workload that does not go through even without a fault.
func (w *worker) brokenReference(ctx context.Context, result outcome) (whyNot string, err error) {
	why := result.unmet
	if len(result.symptoms) > 0 {
		why = result.symptoms[0].Text
	}
	if len(result.run.Stages) > 1 {
		err = w.confirmFaultFree(ctx, result.run, oracle.Learn([]oracle.Run{result.run}).Inspect(result.run))
	}
	return "the workload does not go through even without a fault: " + why, err
}

// inspectRestart looks into what a restart has changed in the first reference, if anything.
func (w *worker) inspectRestart(ctx context.Context) error {
	model := w.currentModel()
	symptoms := model.Inspect(model.References[0])
	if len(symptoms) == 0 || symptoms.Lead().Oracle != oracle.RestartChanges {
		return nil
	}
	// A timer of the subject's own may do the same as a restart.
	w.status("%s; waiting to see if it does so by itself", w.short(symptoms.Lead().Text))
	linger := map[int]time.Duration{w.workload.steps(): time.Duration(float64(replayPatience) * w.engine.TimeScale)}
	patient, _, err := w.play(ctx, play{script: w.script(nil), restart: true, linger: linger})
	if err != nil || patient.run.Restart == nil {
		return err
	}
	return w.confirmFaultFree(ctx, patient.run, model.Inspect(patient.run))
}

// confirmFaultFree puts to the test whatever is wrong without a fault.
func (w *worker) confirmFaultFree(ctx context.Context, run oracle.Run, symptoms oracle.Symptoms) error {
	if len(symptoms) == 0 {
		return nil
	}
	s := &suspect{Case: plan.Whole(nil, len(run.Stages)-1), outcome: outcome{run: run, symptoms: symptoms}}
	w.addSuspect(s)
	return w.confirm(ctx, s)
}
