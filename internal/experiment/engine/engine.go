// Package engine runs a scenario as an experiment: two arms, each in a world of
// its own, and a verdict from the pair. It returns values, and neither prints
// nor asserts.
package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/relapse/relapse/internal/component"
	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/reports"
)

// Engine runs jobs on one target, any number at once.
type Engine struct {
	Target world.Target
	// Out is the folder for each arm's events, logs and dump.
	Out       string
	TimeScale float64
	// Control says whether a scenario with a fault gets its control arm.
	Control bool
	// Regional says that a shared target has a cluster for each region, not one for all.
	Regional bool
	// Trace gives every program on this machine a proxy.
	Trace bool
	// KeepFailed says that the target keeps the world of a failed arm.
	KeepFailed bool
	// Dump saves the state of a world in which an arm went wrong.
	Dump func(ctx context.Context, w *world.World, create func(name string) (io.WriteCloser, error)) error
	// Progress hears when an arm enters a phase.
	Progress func(job Job, arm, phase string)
	// Secrets is what must reach no output.
	Secrets redact.Set
	// Components builds the scenarios' components. Close it after the last job.
	Components component.Builder

	// clusters holds a *sync.RWMutex for each cluster of a shared target.
	clusters   sync.Map
	prefixOnce sync.Once
	prefix     string
	// arms counts the namespaces that have been named.
	arms atomic.Int64
}

// Job is one repetition of one scenario, in one region and one variant.
type Job struct {
	Scenario   *scenario.Scenario
	Region     string
	Repetition int
	Seed       int64
	// Variant is the job's place in a matrix. Kubernetes and Set hold its values too.
	Variant reports.Variant
	// Kubernetes is the version that the user has named, if any. OwnKubernetes says
	// that they have brought programs, an image or a cluster instead.
	Kubernetes    string
	OwnKubernetes bool
	// Set is --set for the whole run.
	Set map[string]string
	// Traced names programs that get a proxy though no fault is aimed at them.
	Traced []string
	// OnTrace, if set, is told of all that passes through the proxies, from many goroutines.
	OnTrace func(apiproxy.Record)
	// Assertions are further keep checks, written in Go.
	Assertions []Assertion
}

// Assertion looks at the guarded arm's world once its checks have held.
type Assertion struct {
	Name string
	// Test returns what is wrong.
	Test func(ctx context.Context, arm *step.Arm) error
}

// Blank returns the result of a job that has not run.
func (e *Engine) Blank(job Job) reports.Result {
	s := job.Scenario
	return reports.Result{
		Scenario: s.Name, Summary: s.Summary, Incident: s.Incident, Labels: s.Labels, Source: s.Source, Digest: s.Digest(),
		Region: job.Region, Variant: job.Variant, Subject: e.subject(s, nil), Repetition: job.Repetition, Seed: job.Seed, Params: s.ArmParams(job.Set, true),
		StartedAt: time.Now().UTC(), Components: []reports.Component{}, Arms: []reports.Arm{},
	}
}

// Run plays a job. Whatever goes wrong is in the result.
func (e *Engine) Run(ctx context.Context, job Job) reports.Result {
	s, result := job.Scenario, e.Blank(job)
	why, takeTurns := e.Skips(job), false
	if why == "" {
		why, takeTurns = e.surveyComponents(ctx, job)
	}
	if why != "" {
		result.Verdict, result.Reason = reports.Skipped, why
		return result
	}
	guarded := e.newArm(job, reports.Guarded)
	arms := []*arm{guarded}
	var control *armResult
	controlled, note := e.HasControl(job)
	result.Notes = slices.DeleteFunc([]string{note, e.overruled(job)}, func(note string) bool { return note == "" })
	if controlled {
		guarded.control = e.newArm(job, reports.Control)
		arms, control = []*arm{guarded.control, guarded}, &guarded.control.armResult
		result.Controlled = true
	}
	var running sync.WaitGroup
	for _, a := range arms {
		running.Go(func() { a.run(ctx) })
		if e.Target.Traits().Shared || takeTurns {
			running.Wait()
		}
	}
	running.Wait()

	for _, a := range arms {
		result.Arms = append(result.Arms, a.record)
		result.Notes = append(result.Notes, a.notes...)
	}
	result.Components = append(result.Components, guarded.record.Components...)
	result.Subject = e.subject(s, result.Components)
	// The damage is the control's, which may have had only a model of the subject.
	if inControl := find(arms[0].record.Components, s.Subject); inControl != nil && !inControl.Real {
		result.Subject.Real = false
	}
	if result.Region == "" && e.Target.Traits().UserOwned {
		result.Region = guarded.region
	}
	result.Verdict, result.Reason = judge(control, &guarded.armResult)
	result.FailedArm = failedArm(result.Verdict, control, &guarded.armResult)
	if skip, ok := errors.AsType[SkipError](guarded.err); ok {
		result.Verdict, result.Reason, result.FailedArm, result.Controlled = reports.Skipped, string(skip), "", false
	}
	result.Seconds = time.Since(result.StartedAt).Round(time.Millisecond).Seconds()
	if err := e.RedactFiles(result); err != nil {
		result.Notes = append(result.Notes, err.Error())
	}
	return e.RedactResult(result)
}

// lacks says what a job needs that the target or this machine does not have, or "".
func (e *Engine) lacks(job Job) string {
	programs, _ := job.Scenario.Programs(job.Set, true) // a script that cannot be bound is an error of its arm
	why := e.lacksAny(slices.Concat(programs.Needs, job.Scenario.Needs))
	for _, tool := range programs.Tools {
		why = cmp.Or(why, tool.Missing())
	}
	return why
}

// Name reads "nodes-pool-canary uksouth kubernetes=1.34.3".
func (j Job) Name() string {
	return strings.TrimSpace(strings.TrimSpace(j.Scenario.Name+" "+j.Region) + " " + j.Variant.String())
}
