package step

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/reports"
)

// Arm is what a step is handed: one side of an experiment. Its methods are
// public through package scenarios, so each one is a promise to users. Nothing
// in it says whether it is the control or the guarded arm.
type Arm struct {
	config Config

	mu       sync.Mutex
	deferred []func(context.Context) error
	state    map[reflect.Type]any
	report   Report
	outcomes map[string]map[string]any

	namespaceMu   sync.Mutex
	namespaceMade bool
}

// Config is what an arm is made of.
type Config struct {
	World   *world.World
	Request world.Request
	Timing  world.Timing
	// RunPrefix begins the namespace of every arm of the run.
	RunPrefix string
	// Secrets is what must reach no output.
	Secrets *redact.Set
	// Context ends when the arm has been cleaned up.
	Context context.Context
	// Dir returns the scenario's folder on disk.
	Dir func() (string, error)
}

// NewArm returns an arm to hand to steps. End it with End.
func NewArm(config Config) *Arm {
	config.Request = config.Request.WithDefaults()
	return &Arm{config: config, state: map[reflect.Type]any{}, outcomes: map[string]map[string]any{}}
}

// End runs what the steps have deferred, latest first.
func End(ctx context.Context, a *Arm) error {
	a.mu.Lock()
	deferred := a.deferred
	a.deferred = nil
	a.mu.Unlock()
	var errs []error
	for _, stop := range slices.Backward(deferred) {
		errs = append(errs, stop(ctx))
	}
	return errors.Join(errs...)
}

// State returns the arm's map of type M, which starts empty. A step leaves
// something there, such as a running server, for a later step to find. Steps
// run one at a time, so they need no lock.
func State[M ~map[K]V, K comparable, V any](a *Arm) M {
	a.mu.Lock()
	defer a.mu.Unlock()
	state, ok := a.state[reflect.TypeFor[M]()].(M)
	if !ok {
		state = M{}
		a.state[reflect.TypeFor[M]()] = state
	}
	return state
}

// Secrets returns the set behind Arm.AddSecret, which can also read Secret objects.
func Secrets(a *Arm) *redact.Set { return a.config.Secrets }

// Seed returns the seed of the repetition, the same in both arms.
func (a *Arm) Seed() int64 { return a.config.Request.Seed }

// Region returns the region that the run asked for, if any.
func (a *Arm) Region() string { return a.config.Request.Region }

// Duration returns the length of d on this target, stretched by --time-scale.
func (a *Arm) Duration(d world.Duration) time.Duration { return a.config.Timing.Of(d) }

// DefaultTimeout is the limit for work that has none of its own.
func (a *Arm) DefaultTimeout() time.Duration { return a.config.Timing.DefaultTimeout() }

// Context is for work that goes on after its step. It ends with the arm.
func (a *Arm) Context() context.Context { return a.config.Context }

// Dir returns the scenario's folder on disk.
func (a *Arm) Dir() (string, error) { return a.config.Dir() }

// Env returns the variables, as NAME=value, that lead a program to the arm's
// cluster and cloud.
func (a *Arm) Env() []string {
	return append(slices.Clone(a.config.World.Env), "RELAPSE_NAMESPACE="+a.NamespaceName())
}

// Logf adds a note to the arm's events.
func (a *Arm) Logf(format string, args ...any) {
	a.config.Request.Event(reports.EventNote, fmt.Sprintf(format, args...))
}

// OpenLog opens the arm's log file of that name. What is written there is redacted.
func (a *Arm) OpenLog(name string) (io.WriteCloser, error) { return a.config.Request.Log(name) }

// AddSecret keeps a value out of every report and log.
func (a *Arm) AddSecret(value string) { a.config.Secrets.Add(value) }

// AddComponent lists a program or a stand-in among the arm's components, in
// place of any of the same name.
func (a *Arm) AddComponent(c reports.Component) {
	a.mu.Lock()
	defer a.mu.Unlock()
	w := a.config.World
	others := slices.DeleteFunc(slices.Clone(w.Components), func(o reports.Component) bool { return o.Name == c.Name })
	w.Components = append(others, c)
}

// Fail ends the arm with an error. It is for work that goes on after its step.
func (a *Arm) Fail(err error) { a.config.Request.Fail(err) }

// Defer runs stop when the arm ends, before its world is taken down, latest first.
func (a *Arm) Defer(stop func(context.Context) error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.deferred = append(a.deferred, stop)
}

// DeferCommand journals a command that runs in dir when the arm ends, or by
// relapse clean after a crash.
func (a *Arm) DeferCommand(command []string, dir string) error {
	return a.config.World.Undo(command, dir)
}
