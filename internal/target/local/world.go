package local

import (
	"context"
	"errors"
	"time"

	"github.com/relapse/relapse/internal/cleanup/journal"
	"github.com/relapse/relapse/internal/cleanup/teardown"
	"github.com/relapse/relapse/internal/component/controlplane"
	"github.com/relapse/relapse/internal/target/emulated"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// shortNodeGrace lets a killed node show in seconds.
const shortNodeGrace = 6 * time.Second

// arm is a world being made.
type arm struct {
	*target
	request world.Request
	world   world.World
	plane   *controlplane.Plane
	down    teardown.Stack
}

func (t *target) Provision(ctx context.Context, request world.Request) (*world.World, error) {
	a := &arm{target: t, request: request.WithDefaults()}
	if err := a.provision(ctx); err != nil {
		return nil, errors.Join(err, a.down.Run(context.WithoutCancel(ctx)))
	}
	a.world.Close = func(ctx context.Context, failed bool) error {
		if failed && t.config.KeepFailed {
			t.cannotKeep.Do(func() {
				t.config.Status("a local world ends with relapse, so --keep-failed keeps only its dump and logs; `relapse up` plays it again")
			})
		}
		return a.down.Run(ctx)
	}
	return &a.world, nil
}

func (a *arm) provision(ctx context.Context) (err error) {
	// Whatever may take minutes comes before anything is left running.
	bin, err := a.fetch(ctx)
	if err != nil {
		return err
	}
	if err := a.starts.Acquire(ctx, 1); err != nil {
		return err
	}
	defer a.starts.Release(1)

	options := a.planeOptions(bin)
	// Starting the controller manager after the CRDs saves a restart, but nodes need it at once.
	options.LateManager = a.request.AddsKinds && !emulated.Wanted(a.request)
	options.WithoutControllers = a.request.WithoutControllers
	if a.plane, err = controlplane.Start(ctx, options); err != nil {
		return err
	}
	a.down.Add(func(context.Context) error { return a.plane.Close() })
	a.world = world.World{
		Kube:        a.plane.Kube,
		Env:         []string{"KUBECONFIG=" + a.plane.KubeconfigFile, "KUBECACHEDIR=" + a.plane.Path("kubectl")},
		Components:  a.plane.Components(),
		Listen:      a.plane.Listen,
		Host:        world.Host{Address: "127.0.0.1", Bind: "127.0.0.1"},
		Programs:    a.plane.Programs,
		Rediscover:  a.plane.Rediscover,
		Controllers: a.plane,

		UpgradeControlPlane: a.upgrade,
	}
	if emulated.Wanted(a.request) {
		if err := a.manage(ctx); err != nil {
			return err
		}
	}
	// Only a user's command can change what outlives a local world.
	undo := journal.New(ctx, a.config.RunID)
	a.down.Add(undo.Close)
	scope := undo.Scope(journal.Site{Namespace: a.request.Namespace})
	a.world.Undo = func(command []string, dir string) error { return scope.Command(command, dir, a.world.Env) }
	return nil
}

func (a *arm) planeOptions(bin string) controlplane.Options {
	options := controlplane.Options{Bin: bin, Log: a.request.Log, AddSecret: a.request.AddSecret, Fail: a.request.Fail, Proxies: a.request.Proxies}
	options.FeatureGates = a.request.Kubernetes.FeatureGates
	options.Note = func(text string) { a.request.Event(reports.EventNote, text) }
	if a.request.Wants(world.DisposableNodes) {
		options.NodeGrace = time.Duration(float64(shortNodeGrace) * a.config.TimeScale)
	}
	return options
}
