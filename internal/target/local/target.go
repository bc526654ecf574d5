// Package local is the target that gives each arm a control plane of its own, as
// processes on this machine, with simulated nodes and an emulated Azure.
package local

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/relapse/relapse/internal/component/once"
	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/target/world"
)

type target struct {
	config world.Config
	store  programs.Store
	bins   once.Map[string, string]
	// starts keeps control planes that are starting from starving the arms that
	// are being judged.
	starts     *semaphore.Weighted
	cannotKeep sync.Once
}

// Open checks the settings. Programs are fetched when an arm first needs them.
func Open(_ context.Context, config world.Config) (_ world.Target, err error) {
	if config.KubernetesVersion, err = programs.KubernetesVersion(config.KubernetesVersion); err != nil {
		return nil, fmt.Errorf("%w: --kubernetes-version: %w", world.ErrUsage, err)
	}
	if config.KubeBin != "" {
		if config.KubeBin, err = programs.KubeBin(config.KubeBin); err != nil {
			return nil, fmt.Errorf("%w: --kube-bin: %w", world.ErrUsage, err)
		}
	}
	return &target{
		config: config,
		store:  programs.Store{Status: config.Status},
		// A start waits on timers for about half of its time.
		starts: semaphore.NewWeighted(int64(2 * runtime.GOMAXPROCS(0))),
	}, nil
}

func (t *target) Traits() world.Traits {
	return world.Traits{Intervals: world.Intervals{
		world.Reconcile:      5 * time.Second,
		world.PodReady:       8 * time.Second,
		world.NodeReady:      10 * time.Second,
		world.CloudOperation: 15 * time.Second,
	}}
}

func (t *target) Lacks(need world.Need) string {
	if need == world.RealKubelets {
		return "the local target's nodes are simulated and run no containers; use --target kind"
	}
	return ""
}

func (t *target) Close(context.Context) error { return nil }

// bin returns the folder of a version's control plane programs.
func (t *target) bin(ctx context.Context, version string) (string, error) {
	if t.config.KubeBin != "" {
		return t.config.KubeBin, nil
	}
	return t.release(ctx, version)
}

// release is bin for a version that was asked for by name, whatever --kube-bin holds.
func (t *target) release(ctx context.Context, version string) (string, error) {
	return t.bins.Do(ctx, strings.TrimPrefix(version, "v"), func() (string, error) { return t.store.Kubernetes(ctx, version) })
}
