package controllers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/yamlfile"
	"github.com/relapse/relapse/reports"
)

// StartWriter starts a competing writer: a loop that keeps applying a patch or an
// object, as a second controller or a GitOps agent does. It runs until stopWriter or
// the end of the arm, and keeps trying while it is refused. As a fault it has landed
// if it has an object to work on.
type StartWriter struct {
	// Name names the writer, and is its field manager.
	Name string `json:"name"`
	// Of selects the objects that merge is applied to. They are listed again in each round.
	Of *observe.Selection `json:"of,omitempty"`
	// Merge is a JSON merge patch.
	Merge map[string]any `json:"merge,omitempty"`
	// Object, in place of of and merge, is applied server-side by force. It
	// may hold only the fields that the writer cares about.
	Object map[string]any `json:"object,omitempty"`
	// Unless is CEL over the live `object`. The writer leaves an object alone while this
	// is true: an opt-out, or a way to delay a write until a condition is met.
	Unless *observe.Filter `json:"unless,omitempty"`
	// Stale makes the first write to each object a whole-object write of the
	// copy read when the step ran, with merge applied and no version check. It
	// undoes whatever has changed in between. Later writes start from a fresh read.
	Stale bool `json:"stale,omitempty"`
	// Every is the pause between rounds. The default is 100ms.
	Every world.Duration `json:"every,omitempty"`
}

// Validate refuses a mix of the two forms.
func (s *StartWriter) Validate() error {
	switch {
	case s.Name == "":
		return yamlfile.InField("name", errors.New("a writer needs a name"))
	case s.Object == nil && (s.Of == nil || len(s.Merge) == 0):
		return errors.New(`a writer needs "of" and "merge", or "object"`)
	case s.Object != nil && (s.Of != nil || s.Merge != nil || s.Stale):
		return errors.New(`"object" stands in place of "of", "merge" and "stale"`)
	case s.Object == nil && s.Of.Azure != "":
		return yamlfile.InField("of", errors.New("a writer works on Kubernetes objects, not on ARM resources"))
	}
	if of := s.selection(); s.Object != nil && (of.APIVersion == "" || of.Kind == "" || of.Name == "") {
		return yamlfile.InField("object", errors.New("the object needs apiVersion, kind and metadata.name"))
	}
	return nil
}

func (s *StartWriter) selection() observe.Selection {
	if s.Object == nil {
		return *s.Of
	}
	o := unstructured.Unstructured{Object: s.Object}
	return observe.Selection{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Name: o.GetName(), Namespace: o.GetNamespace()}
}

// runningWriters holds the function that stops each writer, by its name.
type runningWriters map[string]func()

// Do makes the first round itself, so that a failure in it fails the step.
func (s *StartWriter) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	writers := step.State[runningWriters](arm)
	if _, running := writers[s.Name]; running {
		return nil, fmt.Errorf("a writer named %q is running; end it with stopWriter first", s.Name)
	}
	r, err := newWriter(ctx, arm, s)
	if err != nil {
		return nil, err
	}
	arm.AddComponent(reports.Component{Name: s.StandIn(), Version: "simulated"})
	targets, refusal, err := r.round(ctx)
	if err != nil {
		return nil, err
	}

	runCtx, cancel := context.WithCancel(arm.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.run(runCtx, max(arm.Duration(s.Every.Or("100ms")), time.Millisecond))
	}()
	stop := func() { cancel(); <-done }
	writers[s.Name] = stop
	arm.Defer(func(context.Context) error { stop(); return nil })

	if targets == 0 {
		arm.SelectedNothing(s.selection().String())
		return nil, nil
	}
	return []string{"writer " + s.Name}, refusal
}

// StopWriter ends a writer. What it wrote stays.
type StopWriter struct {
	// Name is the name given to startWriter.
	Name string `json:"name"`
}

// Do returns once the writer has ended.
func (s *StopWriter) Do(_ context.Context, arm *step.Arm) ([]string, error) {
	writers := step.State[runningWriters](arm)
	stop, running := writers[s.Name]
	if !running {
		return nil, fmt.Errorf("no writer named %q is running", s.Name)
	}
	delete(writers, s.Name)
	stop()
	return []string{"writer " + s.Name}, nil
}

// StandIn names the writer among the arm's components.
func (s *StartWriter) StandIn() string { return "writer/" + s.Name }
