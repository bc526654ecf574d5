// Package steptest runs steps, written as in a scenario file, on a real control
// plane and without the engine.
package steptest

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/component/controlplane"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/internal/text/yamlfile"
	"github.com/relapse/relapse/reports"
)

// Arm is an arm that ends with its test.
type Arm struct {
	*step.Arm
	// NS is the arm's namespace, which exists.
	NS string
	// World and Intervals are the arm's own, for a test to change.
	World     *world.World
	Intervals world.Intervals

	t     *testing.T
	kinds step.Kinds
	mu    sync.Mutex
	notes []string
}

// New makes an arm on plane that knows the given steps. An arm that is ended
// with an error leaves a note that starts with "FAIL: ".
func New(t *testing.T, plane *controlplane.Plane, kinds step.Kinds) *Arm {
	t.Helper()
	a := &Arm{NS: "test-" + rand.String(6), t: t, kinds: kinds}
	note := func(_ reports.EventKind, text string) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.notes = append(a.notes, text)
	}
	a.World = &world.World{Kube: plane.Kube, Listen: plane.Listen, Controllers: plane}
	a.Intervals = world.Intervals{world.Reconcile: time.Minute, world.PodReady: time.Minute}
	a.Arm = step.NewArm(step.Config{
		World:   a.World,
		Request: world.Request{Namespace: a.NS, Seed: 1, Event: note, Fail: func(err error) { note(reports.EventNote, "FAIL: "+err.Error()) }},
		Timing:  world.Timing{Scale: 1, Intervals: a.Intervals},
		Context: t.Context(),
		Secrets: &redact.Set{},
	})
	t.Cleanup(func() {
		if err := step.End(context.Background(), a.Arm); err != nil {
			t.Error(err)
		}
		if err := a.Kubernetes().CoreV1().Namespaces().Delete(context.Background(), a.NS, metav1.DeleteOptions{}); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Logf("the arm's notes:\n%s", strings.Join(a.notes, "\n"))
		}
	})
	if _, err := a.Namespace(t.Context()); err != nil {
		t.Fatal(err)
	}
	return a
}

// Parse reads one step, such as "stopWebhook: {name: a}".
func Parse(kinds step.Kinds, text string) (step.Step, error) {
	node, err := yamlfile.ParseOne("step.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	for name, fields := range node.Pairs() {
		if zero, known := kinds[name.Value]; known {
			s := reflect.New(reflect.TypeOf(zero).Elem()).Interface().(step.Step)
			return s, yamlfile.Decoder{}.Decode(fields, s)
		}
	}
	return nil, fmt.Errorf("no known step in %q", text)
}

// Try runs a step, in whose text $NS is the arm's namespace.
func (a *Arm) Try(text string) (changed []string, err error) {
	a.t.Helper()
	s, err := Parse(a.kinds, strings.ReplaceAll(text, "$NS", a.NS))
	if err != nil {
		a.t.Fatal(err)
	}
	return s.Do(a.t.Context(), a.Arm)
}

// Do is Try for a step that must succeed.
func (a *Arm) Do(text string) (changed []string) {
	a.t.Helper()
	changed, err := a.Try(text)
	if err != nil {
		a.t.Fatalf("%s: %v", text, err)
	}
	return changed
}

// Noted reports whether one of the arm's events holds text.
func (a *Arm) Noted(text string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.ContainsFunc(a.notes, func(note string) bool { return strings.Contains(note, text) })
}

// Await fails the test unless condition comes true.
func (a *Arm) Await(what string, condition func() bool) {
	a.t.Helper()
	err := wait.PollUntilContextTimeout(a.t.Context(), 25*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return condition(), nil })
	if err != nil {
		a.t.Fatalf("waiting until %s: %v", what, err)
	}
}

// InCloud makes an arm for steps that work through ARM. Its Kubernetes is
// client-go's fake, with the typed client alone.
func InCloud(t *testing.T, az *azure.Client, kinds step.Kinds) *Arm {
	t.Helper()
	a := New(t, &controlplane.Plane{Kube: &kube.Client{Typed: fake.NewSimpleClientset()}}, kinds)
	a.World.Azure = az
	return a
}
