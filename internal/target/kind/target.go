// Package kind is the target whose nodes are real kubelets in containers, behind
// an emulated Azure, or simulated ones for an arm that needs those. Arms meet on
// one cluster for as long as it can be put back as it was.
package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/relapse/relapse/internal/cleanup/journal"
	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/target/kindcluster"
	"github.com/relapse/relapse/internal/target/world"
)

// defaultWorkers is enough for a system pool and three more instances.
const defaultWorkers = 4

type target struct {
	config  world.Config
	engine  kindcluster.Engine
	journal *journal.Journal
	gates   map[string]bool
	others  others

	// turn guards the fields below and each site's arms. It is held for as long
	// as a cluster takes to make or to restore.
	turn *semaphore.Weighted
	// current takes new arms. It is nil before the first, and once retired.
	current *site
	// broken is why no cluster can be made. Every arm would wait minutes for the same.
	broken error
	// nameTaken means that the cluster of --kind-cluster is kept for its failure.
	nameTaken bool
}

// Open finds a container engine. The first arm makes the cluster.
func Open(ctx context.Context, config world.Config) (world.Target, error) {
	version, err := programs.KubernetesVersion(config.KubernetesVersion)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: --kubernetes-version: %w", world.ErrUsage, err)
	case config.KindWorkers < 0:
		return nil, fmt.Errorf("%w: --kind-workers must be 1 or more", world.ErrUsage)
	case config.KindCluster != "" && (len(config.KindCluster) > 30 || len(validation.IsDNS1123Label(config.KindCluster)) > 0):
		return nil, fmt.Errorf("%w: --kind-cluster takes up to 30 lowercase letters, digits and inner hyphens, not %q", world.ErrUsage, config.KindCluster)
	}
	config.KindWorkers = cmp.Or(config.KindWorkers, defaultWorkers)
	engine, err := kindcluster.FindEngine(ctx)
	if err != nil {
		return nil, err
	}
	if config.KindImage == "" {
		config.KindImage = engine.Local(ctx, kindcluster.Image(version))
	}
	return &target{
		config:  config,
		engine:  engine,
		journal: journal.New(ctx, config.RunID),
		others:  others{targets: map[string]*target{}},
		turn:    semaphore.NewWeighted(1),
	}, nil
}

func (t *target) Traits() world.Traits {
	return world.Traits{Shared: true, Intervals: world.Intervals{
		world.Reconcile:      10 * time.Second,
		world.PodReady:       30 * time.Second,
		world.NodeReady:      time.Minute, // a silent node is given 50 s
		world.CloudOperation: 2 * time.Minute,
	}}
}

func (t *target) Lacks(need world.Need) string {
	if need == world.LocalControlPlane {
		return "kind's control plane runs in a container, where relapse cannot watch or replace its programs; use --target local"
	}
	return ""
}

// patience bounds a wait that should end long before.
func (t *target) patience() time.Duration {
	return time.Duration(float64(5*time.Minute) * max(1, t.config.TimeScale))
}

// enter returns the cluster that a new arm is to use, which must leave it again.
func (t *target) enter(ctx context.Context, request world.Request) (*site, error) {
	if err := t.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer t.turn.Release(1)
	if t.current == nil && t.broken == nil {
		s, err := t.openSite(ctx, request)
		if err != nil && ctx.Err() != nil {
			return nil, err
		}
		t.current, t.broken = s, err
	}
	if t.broken != nil {
		return nil, t.broken
	}
	t.current.arms++
	t.current.dirty = t.current.dirty || !request.ReadOnly
	return t.current, nil
}

// leave has the last arm out put the cluster back, or else give it up.
func (t *target) leave(ctx context.Context, s *site, keep bool, unfit error) error {
	_ = t.turn.Acquire(context.WithoutCancel(ctx), 1) // it cannot fail without a deadline
	defer t.turn.Release(1)
	s.arms--
	s.keep, s.unfit = s.keep || keep, cmp.Or(s.unfit, unfit)
	if s.arms == 0 && s.dirty && !s.keep && s.unfit == nil {
		s.unfit = s.restore(ctx)
	}
	if !s.keep && s.unfit == nil {
		return nil
	}
	if t.current == s {
		t.current = nil
	}
	if s.arms > 0 {
		return nil
	}
	if !s.keep {
		t.config.Status(fmt.Sprintf("kind cluster %s is not fit for another arm, and is deleted: %v", s.cluster.Name, s.unfit))
	}
	return s.close(context.WithoutCancel(ctx))
}

func (t *target) Close(ctx context.Context) (err error) {
	ctx = context.WithoutCancel(ctx)
	_ = t.turn.Acquire(ctx, 1) // it cannot fail without a deadline
	defer t.turn.Release(1)
	if t.current != nil {
		err = t.current.close(ctx)
		t.current = nil
	}
	return errors.Join(err, t.others.close(ctx), t.journal.Close(ctx))
}
