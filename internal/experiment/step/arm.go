package step

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	azarm "github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/reports"
)

// Arm is what a step is handed. Its methods are public through package
// scenarios; built-in steps reach the rest with Inside. Nothing in it says
// which arm it is.
type Arm struct{ inner *Inner }

// Inner is the part of an arm that is no promise to users.
type Inner struct {
	World   *world.World
	Request world.Request
	Timing  world.Timing
	// Began is the zero of the arm's timeline.
	Began time.Time
	// Secrets learns the data of every Secret that passes through.
	Secrets *redact.Set
	// Life ends with the arm: it is the context for background work.
	Life context.Context
	// Dir returns the scenario's folder on disk.
	Dir func() (string, error)
	// Shared lets one step leave something, such as a running webhook, for a
	// later one. Keys are of a type private to the steps that use them.
	Shared sync.Map

	mu       sync.Mutex
	deferred []func(context.Context) error

	namespaceMu   sync.Mutex
	namespaceMade bool
}

// NewArm wraps inner for handing to steps.
func NewArm(inner *Inner) *Arm { return &Arm{inner} }

// Inside opens an arm to a built-in step.
func Inside(a *Arm) *Inner { return a.inner }

// RESTConfig returns the configuration for further clients of the arm's cluster.
func (a *Arm) RESTConfig() *rest.Config { return rest.CopyConfig(a.inner.World.Kube.Config) }

// Kubernetes returns the typed client of the arm's cluster.
func (a *Arm) Kubernetes() kubernetes.Interface { return a.inner.World.Kube.Typed }

// Dynamic returns the dynamic client of the arm's cluster.
func (a *Arm) Dynamic() dynamic.Interface { return a.inner.World.Kube.Dynamic }

// Azure is what the constructor of any Azure SDK client needs, and the names
// of the arm's managed cluster.
type Azure struct {
	Credential        azcore.TokenCredential
	Options           *azarm.ClientOptions
	Subscription      string
	ResourceGroup     string
	Cluster           string
	NodeResourceGroup string
}

// Azure fails unless the scenario lists azure under needs.
func (a *Arm) Azure() (Azure, error) {
	c, err := a.inner.Azure()
	if err != nil {
		return Azure{}, err
	}
	return Azure{c.Credential, c.Options, c.Subscription, c.ResourceGroup, c.Cluster, c.NodeResourceGroup}, nil
}

// Azure fails unless the scenario lists azure under needs.
func (in *Inner) Azure() (*azure.Client, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.World.Azure == nil {
		return nil, errors.New("this arm has no Azure; add azure to the scenario's needs")
	}
	return in.World.Azure, nil
}

// SetAzure gives the later steps another client, such as one that vets their requests.
func (in *Inner) SetAzure(c *azure.Client) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.World.Azure = c
}

// Namespace returns the arm's own namespace, making it on first use.
func (a *Arm) Namespace(ctx context.Context) (string, error) {
	in := a.inner
	in.namespaceMu.Lock()
	defer in.namespaceMu.Unlock()
	if !in.namespaceMade {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: in.Request.Namespace}}
		if _, err := a.Kubernetes().CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
			return "", fmt.Errorf("make the arm's namespace: %w", err)
		}
		in.namespaceMade = true
		if in.World.Furnish != nil {
			return in.Request.Namespace, in.World.Furnish(ctx)
		}
	}
	return in.Request.Namespace, nil
}

// Seed returns the seed of the repetition, the same in both arms.
func (a *Arm) Seed() int64 { return a.inner.Request.Seed }

// Logf adds a note to the arm's events.
func (a *Arm) Logf(format string, args ...any) {
	a.inner.Request.Event(reports.EventNote, fmt.Sprintf(format, args...))
}

// Defer runs stop when the arm ends, before its world is taken down, latest first.
func (a *Arm) Defer(stop func(context.Context) error) {
	a.inner.mu.Lock()
	defer a.inner.mu.Unlock()
	a.inner.deferred = append(a.inner.deferred, stop)
}

// AddComponent records a part that a step has added to the world, in place of
// any of the same name.
func (in *Inner) AddComponent(c reports.Component) {
	in.mu.Lock()
	defer in.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(in.World.Components), func(o reports.Component) bool { return o.Name == c.Name })
	in.World.Components = append(others, c)
}

// RunDeferred runs what the steps have deferred.
func (in *Inner) RunDeferred(ctx context.Context) error {
	in.mu.Lock()
	deferred := in.deferred
	in.deferred = nil
	in.mu.Unlock()
	var errs []error
	for _, stop := range slices.Backward(deferred) {
		errs = append(errs, stop(ctx))
	}
	return errors.Join(errs...)
}
