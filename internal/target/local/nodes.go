package local

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/internal/component/controlplane"
	"github.com/relapse/relapse/internal/sim/nodes"
	"github.com/relapse/relapse/internal/target/emulated"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// manage makes the arm's control plane a managed cluster.
func (a *arm) manage(ctx context.Context) error {
	// The plane holds the arm's files, so it stays even if ARM deletes its cluster.
	cluster, err := a.simulate(ctx, a.plane, func(context.Context) error { return nil })
	if err != nil {
		return err
	}
	a.down.Add(cluster.Stop)
	a.world.Kubelets = cluster.Kubelets()
	a.world.Components = append(a.world.Components,
		reports.Component{Name: world.NodesPart, Version: "simulated"}, reports.Component{Name: world.NodeWebhookPart, Version: "simulated"})
	emulator, err := emulated.Attach(ctx, &a.world, emulated.Options{
		Request: a.request, Cluster: cluster, Version: a.plane.Version, Further: a.further, Dir: a.plane.Path("az"),
		Timing: world.Timing{Intervals: a.Traits().Intervals, Scale: a.config.TimeScale},
	})
	if err == nil {
		a.down.Add(emulator.Close)
	}
	return err
}

func (a *arm) simulate(ctx context.Context, plane *controlplane.Plane, shutdown func(context.Context) error) (*nodes.Cluster, error) {
	return nodes.Start(ctx, plane.Kube, nodes.Options{
		Kubeconfig:  plane.Kubeconfig,
		Listen:      plane.Listen,
		Shutdown:    shutdown,
		Heartbeat:   plane.NodeGrace / 4,
		TimeScale:   a.config.TimeScale,
		InTreeDisks: a.request.ReplacesAttachDetach(),
		Note:        func(text string) { a.request.Event(reports.EventNote, text) },
	})
}

// further starts the control plane of another managed cluster on the arm's emulator.
func (a *arm) further(ctx context.Context, spec fakes.ClusterSpec) (fakes.Cluster, error) {
	version := "v" + strings.TrimPrefix(cmp.Or(a.request.Kubernetes.Version, a.config.KubernetesVersion), "v")
	// ARM also takes a version without its patch number.
	if wanted := "v" + spec.KubernetesVersion; wanted != "v" && !strings.HasPrefix(version, wanted+".") {
		version = wanted
	}
	bin, err := a.bin(ctx, version)
	if err != nil {
		return nil, err
	}
	if err := a.starts.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer a.starts.Release(1)
	options := a.planeOptions(bin)
	options.Name, options.AdminToken = spec.Name, spec.EntraToken
	options.Log = func(name string) (io.WriteCloser, error) {
		return a.request.Log(spec.ResourceGroup + "-" + spec.Name + "-" + name)
	}
	plane, err := controlplane.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	cluster, err := a.simulate(ctx, plane, func(context.Context) error { return plane.Close() })
	if err != nil {
		return nil, errors.Join(err, plane.Close())
	}
	return cluster, nil
}
