package hunt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/experiment/engine"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/hunt/oracle"
	"github.com/relapse/relapse/internal/text/yamlfile"
	"github.com/relapse/relapse/reports"
)

const (
	// A run that is as the references were goes on after this much silence.
	briefSilence = 150 * time.Millisecond
	// One that shows what has been seen before is given up after this much.
	longSilence = 3 * time.Second
)

// play says how to run a workload once.
type play struct {
	script
	// model judges a run with a fault. It is nil for a reference.
	model *oracle.Model
	// earlier, if set, is what the references before this one had in common.
	earlier *oracle.Model
	// familiar says that symptoms need not be waited out, as they have been before.
	familiar func(oracle.Symptoms) bool
	// restart asks for a restart of the subjects once they are quiet at the end.
	restart bool
	// survey lists every resource, to learn which ones the workload uses.
	survey bool
	// linger makes stages of a reference last at least that long.
	linger map[int]time.Duration
}

// outcome is what came of a play.
type outcome struct {
	run      oracle.Run
	symptoms oracle.Symptoms
	// missed says why the fault did not land, and unmet why a reference was broken off.
	missed, unmet string
	// mended says that the symptoms went away when the subjects were restarted.
	mended bool
	// hasty says that the run had less time to recover than a replay gets.
	hasty bool
}

// player is a play under way.
type player struct {
	*bench
	play
	outcome
	start health
	hits  []step.Hit
}

func (b *bench) perform(p play) (outcome, error) {
	b.runs++
	pl := &player{bench: b, play: p, start: b.health(), outcome: outcome{run: oracle.Run{Namespace: b.cluster.namespace}, hasty: !b.hunt.slow.Load()}}
	err := pl.playStages()
	b.disturbed = p.plan != nil && p.plan.Reconnects()
	return pl.outcome, err
}

func (p *player) playStages() error {
	if err := p.playStage(0); err != nil || p.stopped() {
		return err
	}
	checks, err := p.watchOwnChecks()
	if err != nil {
		return err
	} else if checks != nil {
		defer checks.Close()
	}
	for stage := 1; stage < len(p.stages); stage++ {
		if err := p.playStage(stage); err != nil {
			return err
		} else if p.stopped() {
			return p.tryRestartAsCure()
		}
	}
	if err := p.endOwnChecks(checks); err != nil {
		return err
	}
	if p.play.restart || p.plan != nil && p.plan.Kind == apiproxy.ExpireWatch && len(p.model.Masked()) > 0 {
		if err := p.restartQuietSubjects(); err != nil {
			return err
		}
	}
	if p.model != nil {
		p.symptoms = p.model.Judge(p.run)
	}
	return nil
}

func (p *player) stopped() bool { return len(p.symptoms) > 0 || p.missed+p.unmet != "" }

func (p *player) playStage(i int) error {
	p.recorder.begin()
	p.run.Stages = append(p.run.Stages, oracle.Stage{Began: time.Now()})
	switch {
	case p.covers(i):
		return p.playUnderFault(i)
	case p.model == nil:
		return p.playReference(i)
	}
	// To be as the references were takes the place of the workload's waits.
	steps := p.stages[i].steps
	if i == p.steps() {
		steps = slices.Concat(steps, p.quiet(p.windows[i]))
	}
	if _, err := p.do(phaseOf(i), steps); err != nil {
		return err
	}
	return p.settle(i)
}

func phaseOf(stage int) string {
	if stage == 0 {
		return "setup"
	}
	return fmt.Sprintf("exercise (step %d)", stage)
}

func (p *player) playUnderFault(i int) error {
	hits, err := p.do(phaseOf(i), p.underFault(i))
	p.hits = append(p.hits, hits...)
	// A leader that cannot renew its lease is right to exit.
	if client := p.plan.Client; p.plan.Kind == apiproxy.Outage && len(p.recorder.leasesOf(client)) > 0 {
		p.start.exits[client] = p.health().exits[client]
	}
	switch {
	case p.Context().Err() != nil:
		return context.Cause(p.Context())
	case err != nil:
		// A subject that is down takes its webhooks with it.
		p.missed = "the workload cannot be played under this fault: " + err.Error()
		_, err = p.do(phaseOf(i), []yamlfile.Node{p.endFault()})
		return err
	case i < p.plan.Last():
		return p.look(i)
	}
	for _, hit := range p.hits {
		if happened, err := hit.Happened(p.Context()); err != nil || !happened {
			p.missed = "what was to set the fault off did not happen"
			return err
		}
	}
	return p.settle(i)
}

// settle waits for the cluster to become what it is without a fault. Controllers retry
// on timers that nobody can see, so it is quick to pass a run and slow to accuse one.
func (p *player) settle(i int) error {
	usual := p.model.References[0].Stages[i]
	due := time.Now().Add(usual.Ended.Sub(usual.Began))
	for {
		if err := p.look(i); err != nil {
			return err
		}
		_, silence := p.recorder.soFar()
		symptoms, quiet := p.model.Judge(p.run), p.run.Stages[i].Quiet
		patience := p.hunt.patience()
		if len(symptoms) > 0 && symptoms.Lead().Repeats() && !p.familiar(symptoms) {
			patience = replayPatience // a replay cannot see that they stop
		}
		switch over := time.Since(due) > p.scaled(patience); {
		case len(symptoms) == 0 && silence >= briefSilence, i == 0 && (quiet || over):
			return nil
		case over, len(symptoms) > 0 && quiet && (symptoms[0].Final() || silence >= p.scaled(longSilence) && p.familiar(symptoms)):
			p.symptoms = symptoms
			return nil
		}
		if err := p.pause(min(max(silence/4, 60*time.Millisecond), time.Second)); err != nil {
			return err
		}
	}
}

func (p *player) playReference(i int) error {
	_, err := p.do(phaseOf(i), slices.Concat(p.stages[i].steps, p.stages[i].waits))
	if _, timedOut := errors.AsType[*observe.UnmetError](err); timedOut || errors.Is(err, engine.ErrSelectedNothing) {
		p.unmet = err.Error()
	} else if exits, _ := p.crashesSince(p.start); err != nil && len(exits) == 0 {
		return err
	}
	if p.runs == 1 {
		if err := p.adoptKinds(); err != nil {
			return err
		}
	}
	if _, err := p.do(phaseOf(i), p.quiet(p.windows[i])); err != nil {
		return err
	}
	if err := p.pause(p.linger[i] - time.Since(p.run.Stages[i].Began)); err != nil {
		return err
	}
	return p.settleReference(i)
}

// settleReference gives a fault-free run time to finish whatever looks unfinished.
func (p *player) settleReference(i int) error {
	for deadline := time.Now().Add(p.scaled(replayPatience)); ; {
		if err := p.look(i); err != nil {
			return err
		}
		restless := oracle.Restless(p.run)
		symptoms, quiet := restless, p.run.Stages[i].Quiet
		if i == p.steps() && p.survey {
			symptoms = oracle.Learn([]oracle.Run{p.run}).Inspect(p.run)
		}
		if len(symptoms) == 0 && quiet && !p.mayBeEarly() || len(symptoms) > 0 && symptoms[0].Final() || time.Now().After(deadline) {
			if p.symptoms = restless; !quiet && p.unmet == "" {
				p.unmet = "the subject does not come to rest after " + phaseOf(i)
			}
			return nil
		}
		if err := p.pause(500 * time.Millisecond); err != nil {
			return err
		}
	}
}

// mayBeEarly keeps a pause of the subject, or of this machine, from ending a stage of a
// reference too soon. All that was left undone would be masked.
func (p *player) mayBeEarly() bool {
	_, silence := p.recorder.soFar()
	return p.earlier != nil && silence < p.scaled(firstWindow) && len(p.earlier.Judge(p.run)) > 0
}

func (p *player) pause(length time.Duration) error {
	select {
	case <-p.Context().Done():
		return context.Cause(p.Context())
	case <-time.After(length):
		return nil
	}
}

// look fills in a stage with things as they stand.
func (p *player) look(i int) error { return p.lookInto(&p.run.Stages[i], p.windows[i]) }

func (p *player) lookInto(stage *oracle.Stage, window time.Duration) (err error) {
	resources := p.resources()
	if p.survey || slices.ContainsFunc(p.hunt.resourcesInUse(), func(name string) bool { return p.cluster.served[name].Empty() }) {
		if err := p.adoptKinds(); err != nil {
			return err
		}
		resources = p.cluster.everything()
	}
	_, silence := p.recorder.soFar()
	if stage.Objects, err = p.cluster.state(p.Context(), resources); err != nil {
		return err
	}
	if p.survey {
		p.hunt.noteResources(stage.Objects)
	}
	var silenceAfter time.Duration
	stage.Trace, silenceAfter = p.recorder.soFar()
	stage.Ended, stage.Quiet = time.Now(), min(silence, silenceAfter) >= p.scaled(window)
	stage.Exits, stage.Panics = p.crashesSince(p.start)
	return nil
}

func (p *player) restartQuietSubjects() error {
	p.recorder.begin()
	after, window := &oracle.Stage{Began: time.Now()}, p.windows[len(p.run.Stages)-1]
	if err := p.bench.restart(p.subjects); err != nil {
		return err
	}
	if _, err := p.do("restart", p.quiet(window)); err != nil {
		return err
	}
	p.run.Restart = after
	return p.lookInto(after, window)
}

// tryRestartAsCure tells a missed wake-up from damage that stays, for the summary of a new finding.
func (p *player) tryRestartAsCure() error {
	if p.model == nil || len(p.symptoms) == 0 || p.symptoms[0].Final() || p.familiar(p.symptoms) {
		return nil
	}
	if err := p.restartQuietSubjects(); err != nil {
		return err
	}
	cured := p.run
	cured.Stages, cured.Restart, p.run.Restart = slices.Clone(cured.Stages), nil, nil
	return p.judgeCure(cured)
}

func (p *player) judgeCure(cured oracle.Run) error {
	last := len(cured.Stages) - 1
	err := p.lookInto(&cured.Stages[last], p.windows[last])
	p.mended = err == nil && !p.model.Judge(cured).Has(p.symptoms.Lead().Key)
	return err
}

// watchOwnChecks returns nil where the scenario has none.
func (p *player) watchOwnChecks() (*observe.Observer, error) {
	script, err := p.Bind(p.hunt.job.Scenario)
	if err != nil || len(script.Expect)+len(script.Keep) == 0 {
		return nil, err
	}
	o, err := observe.Start(p.Context(), step.Scope(p.Arm()), observe.Options{Expect: script.Expect, Keep: script.Keep, Canary: true})
	if err != nil {
		return nil, err
	}
	if _, err := o.Begin(o.Context(), func(observe.Check, bool) bool { return false }); err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

func (p *player) endOwnChecks(o *observe.Observer) error {
	// The checks speak of the whole workload.
	if o == nil || p.steps() < p.hunt.workload.steps() {
		return nil
	}
	if err := errors.Join(o.StepsEnded(o.Context()), o.AwaitHold(o.Context(), observe.Hold{})); err != nil {
		return err
	}
	for _, outcome := range o.Outcomes(true) {
		if outcome.State == reports.StateBroken {
			p.run.Broken = append(p.run.Broken, oracle.BrokenCheck{Name: outcome.Name, Saw: outcome.Saw})
		} else if outcome.State == reports.StateBlind && p.model == nil {
			p.unmet = fmt.Sprintf("the check %q sees nothing: %s", outcome.Name, outcome.Saw)
		}
	}
	return nil
}
