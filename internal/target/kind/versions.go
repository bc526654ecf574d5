package kind

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/relapse/relapse/internal/target/kindcluster"
	"github.com/relapse/relapse/internal/target/world"
)

// others holds the clusters of arms that ask for another version, or for feature
// gates. Each is a target of its own, by image and gates.
type others struct {
	mu      sync.Mutex
	targets map[string]*target
}

// targetFor returns the target whose cluster has the Kubernetes that an arm asks
// for. A cluster takes gigabytes, so the idle ones of other versions are deleted first.
func (t *target) targetFor(ctx context.Context, k world.Kubernetes) (*target, error) {
	config := t.config
	if k.Version != "" {
		config.KindImage = t.engine.Local(ctx, kindcluster.Image(k.Version))
	}
	if config.KindImage == t.config.KindImage && len(k.FeatureGates) == 0 {
		return t, nil
	}
	key := fmt.Sprint(config.KindImage, k.FeatureGates)
	t.others.mu.Lock()
	defer t.others.mu.Unlock()
	if t.others.targets[key] == nil {
		config.KindCluster = "" // the name is that of the run's own cluster
		t.others.targets[key] = &target{config: config, gates: k.FeatureGates, engine: t.engine, journal: t.journal, turn: semaphore.NewWeighted(1)}
	}
	return t.others.targets[key], t.others.closeIdle(ctx, key)
}

// closeIdle is called with the lock held.
func (o *others) closeIdle(ctx context.Context, except string) (err error) {
	for key, t := range o.targets {
		if key == except || !t.turn.TryAcquire(1) {
			continue
		}
		if t.current != nil && t.current.arms == 0 {
			err = errors.Join(err, t.current.close(context.WithoutCancel(ctx)))
			t.current = nil
		}
		t.turn.Release(1)
	}
	return err
}

func (o *others) close(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.closeIdle(ctx, "")
}
