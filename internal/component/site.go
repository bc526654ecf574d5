package component

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/relapse/relapse/internal/component/supervisor"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/kube/collector"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/redact"
)

// collectorWithin is three of the garbage collector's periods of discovery.
const collectorWithin = 90 * time.Second

// Site is a cluster to run components against.
type Site struct {
	Builder *Builder
	// Programs supervises the components' processes.
	Programs *supervisor.Group

	// Kube and Kubeconfig, a file, are an administrator's.
	Kube       *kube.Client
	Kubeconfig string
	// Namespace is the arm's, and exists.
	Namespace string
	// Env is added to each program's environment, as NAME=value.
	Env []string
	// Emulator is nil where the arm has none.
	Emulator *Emulator
	// Host is how the API server calls this machine. It is empty where it cannot.
	Host world.Host
	// UserOwned says that the cluster is somebody's, and outlives the components.
	UserOwned bool
	// Rediscover, if set, makes the garbage collector look for new kinds now.
	Rediscover func(context.Context) error

	// Timeout bounds each wait for a program or for the API server.
	Timeout time.Duration
	Secrets *redact.Set
	// Note hears of what belongs on the arm's timeline.
	Note func(text string)
}

// Instances is the components of an arm, by name.
type Instances map[string]*Instance

// Start installs and starts components in order, and returns once all are at
// work. The CRDs of all come first, as one may watch another's kinds.
func (s *Site) Start(ctx context.Context, components ...*Instance) error {
	var added []schema.GroupVersionKind
	for _, c := range components {
		kinds, err := c.prepare(ctx)
		if err != nil {
			return err
		}
		added = append(added, kinds...)
	}
	// No webhook is in the way yet of what the controller manager does as it starts.
	if err := s.announce(ctx, added); err != nil {
		return err
	}
	for _, c := range components {
		if err := c.spec.wrap(c.start(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// announce returns once owner references to new kinds work.
func (s *Site) announce(ctx context.Context, kinds []schema.GroupVersionKind) error {
	if s.Rediscover != nil && len(kinds) > 0 {
		if err := s.Rediscover(ctx); err != nil {
			return err
		}
	}
	s.awaitCollector(ctx, kinds)
	return ctx.Err()
}

// awaitCollector does not fail: a scenario may well do without the collector.
func (s *Site) awaitCollector(ctx context.Context, kinds []schema.GroupVersionKind) {
	if len(kinds) == 0 {
		return
	}
	if err := collector.Await(ctx, s.Kube.Typed, s.Namespace, kinds, collectorWithin); err != nil && ctx.Err() == nil {
		names := make([]string, len(kinds))
		for i, kind := range kinds {
			names[i] = kind.Kind
		}
		s.Note(fmt.Sprintf("the garbage collector may not know of %s yet: %v", strings.Join(names, ", "), err))
	}
}
