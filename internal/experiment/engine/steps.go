package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/component/child"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/kube/liveness"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/plaintext"
	"github.com/relapse/relapse/reports"
)

// stepResult is what came of one step.
type stepResult struct {
	name    string
	changed []string
	err     error
	// acts says that the step set out to change something.
	acts bool
	// excused says that it failed in a way that mayFail names.
	excused bool
	// idle is the step's own account of why it changed nothing.
	idle step.NoEffect
	step.Report
}

func (a *arm) steps(ctx context.Context, phase string, steps []scenario.Step) error {
	if len(steps) > 0 {
		a.enter(phase)
	}
	for i, s := range steps {
		done := a.do(ctx, phase, i, s)
		if done.err != nil && !done.excused {
			return done.err
		}
		a.awaitRequired(done.Hits)
	}
	return nil
}

func (a *arm) do(ctx context.Context, phase string, index int, s scenario.Step) stepResult {
	done := stepResult{name: fmt.Sprintf("%s step %d (%s)", phase, index+1, s.Kind)}
	kind, marked := map[string]reports.EventKind{"fault": reports.EventFault, "remedy": reports.EventRemedy}[phase]
	if !marked {
		kind = reports.EventStep
	}
	a.events.add(kind, done.name)
	err := recoverPanic(func() error { return a.perform(ctx, s, &done) })
	done.Report = step.TakeReport(a.handle)
	if errors.As(err, &done.idle) {
		a.publish(s, done.Output, nil)
		a.events.add(reports.EventNote, s.Kind+" "+string(done.idle))
		return done
	}
	outcome := "changed " + plaintext.Enumerate(done.changed)
	if err != nil {
		done.excused = slices.ContainsFunc(codes(err), func(code string) bool {
			return slices.ContainsFunc(s.MayFail, func(named string) bool { return strings.EqualFold(named, code) })
		})
		done.err = fmt.Errorf("%s: %w", done.name, azure.Explain(err))
		outcome = "failed: " + azure.Explain(err).Error()
	}
	// A failure that the scenario has not allowed for is no observation of the subject.
	if err == nil || done.excused || kube.Refused(err) {
		a.publish(s, done.Output, err)
	}
	if done.excused {
		outcome = "failed in a way that mayFail allows: " + azure.Explain(err).Error()
		a.notes = append(a.notes, fmt.Sprintf("%s arm: %s %s", a.record.Name, done.name, plaintext.Cap(plaintext.Line(a.engine.Secrets.String(outcome)), maxEventText)))
	}
	if err != nil || len(done.changed) > 0 {
		a.events.add(reports.EventNote, s.Kind+" "+outcome)
	}
	return done
}

// publish lets checks select the outcome of a step that has an id.
func (a *arm) publish(s scenario.Step, output *observe.Output, err error) {
	if s.ID == "" {
		return
	}
	outcome := observe.StepOutcome{Output: output}
	if err != nil {
		outcome.Err, outcome.Codes = azure.Explain(err), codes(err)
	}
	step.SetOutcome(a.handle, s.ID, outcome)
}

func (a *arm) perform(ctx context.Context, s scenario.Step, done *stepResult) error {
	action, err := s.Build()
	if err != nil {
		return err
	}
	if _, own := action.(step.SelfTimed); !own {
		timeout := a.handle.DefaultTimeout()
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %s", timeout))
		defer cancel()
	}
	changes, err := plan(ctx, a.handle, s.Kind, action)
	if err != nil {
		return err
	}
	done.acts = len(changes) > 0
	step.TakeReport(a.handle) // what planning selected is not the step's effect
	if s.ID != "" {
		step.KeepOutput(a.handle)
	}
	if !slices.ContainsFunc(changes, func(c step.Change) bool { return c.ClusterWide }) {
		done.changed, err = action.Do(ctx, a.handle)
		return err
	}
	// The step may have changed admission, and the next one must not race that.
	client := a.world.Kube
	before, err := liveness.Take(ctx, client)
	if err != nil {
		return err
	}
	done.changed, err = action.Do(ctx, a.handle)
	if liveErr := liveness.Await(ctx, client, before, a.handle.Duration(world.CloudOperation)); liveErr != nil && ctx.Err() == nil {
		return liveErr
	}
	return err
}

func plan(ctx context.Context, arm *step.Arm, kind string, action step.Step) ([]step.Change, error) {
	if planner, ok := action.(step.Planner); ok {
		return planner.Plan(ctx, arm)
	}
	fields, _ := json.Marshal(action) // only a description: without it, the name will do
	return []step.Change{{Text: kind + " " + plaintext.Cap(string(fields), 300), ClusterWide: true}}, nil
}

// codedError is an error that has a name of its own for mayFail.
type codedError interface {
	error
	Code() string
}

// codes lists the names that mayFail can call an error by.
func codes(err error) []string {
	names := azure.Codes(err)
	if status := azure.Status(err); status >= http.StatusBadRequest {
		names = append(names, strconv.Itoa(status))
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		names = append(names, string(status.ErrStatus.Reason), strconv.Itoa(int(status.ErrStatus.Code)))
	}
	switch kube.RefusalOf(err) {
	case kube.PolicyError:
		names = append(names, "PolicyError")
	case kube.WebhookUnavailable:
		names = append(names, "WebhookUnavailable")
	}
	if own, ok := errors.AsType[codedError](err); ok {
		names = append(names, own.Code())
	}
	if exit, ok := errors.AsType[*child.ExitError](err); ok {
		names = append(names, strconv.Itoa(exit.Code))
	}
	if unmet, ok := errors.AsType[*observe.UnmetError](err); ok && !unmet.Blind {
		names = append(names, "Timeout")
	}
	return names
}

// recoverPanic turns a panic in a user's code into an error, so that clean-up still
// runs. The code gets a goroutine of its own, since t.Fatal would end the arm's.
func recoverPanic(do func() error) error {
	result := make(chan error)
	go func() {
		err := errors.New("it ended its goroutine, as t.Fatal and t.Skip do")
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
			}
			result <- err
		}()
		err = do()
	}()
	return <-result
}
