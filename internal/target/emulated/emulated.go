// Package emulated puts a cluster behind an ARM emulator of its own, as a
// managed cluster with one system pool.
package emulated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/azure/azurerm"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

const (
	defaultRegion = "eastus2"
	group         = "relapse"
	cluster       = "relapse"
)

// Wanted reports whether an arm needs an emulated managed cluster, which is also the
// only source of nodes.
func Wanted(r world.Request) bool {
	return r.Wants(world.Azure, world.AzureEmulator, world.Nodes, world.SimulatedKubelets, world.RealKubelets, world.DisposableNodes, world.NodeResourceGroup)
}

// Options configure the emulator and the cluster behind it.
type Options struct {
	Request world.Request
	// Cluster is the arm's cluster, and Version its Kubernetes version.
	Cluster fakes.Cluster
	Version string
	// Further starts any additional managed cluster that is created through the emulator.
	Further func(context.Context, fakes.ClusterSpec) (fakes.Cluster, error)
	// Listeners, which the emulator takes over, serve it to pods under the names in Hosts.
	Listeners []net.Listener
	Hosts     []string
	// Timing is the run's, which bounds the drains of an upgrade.
	Timing world.Timing
	// Dir is a folder for az's configuration, made if need be.
	Dir string
}

// Emulator is the Azure emulator of one arm.
type Emulator struct {
	*fakes.Azure
	client *azure.Client
}

// Close ends the emulator and its clusters.
func (e *Emulator) Close(ctx context.Context) error {
	e.client.CloseIdle()
	return e.Azure.Close(ctx)
}

// Attach starts an emulator, and adds its client, environment and component to w. It
// returns once the system pool's node is Ready and untainted.
func Attach(ctx context.Context, w *world.World, options Options) (*Emulator, error) {
	request := options.Request
	var ready atomic.Bool
	emulator, err := fakes.NewAzure(fakes.Options{
		Listeners:         options.Listeners,
		Hosts:             options.Hosts,
		Seed:              request.Seed,
		KubernetesVersion: plainVersion(options.Version),
		DrainTimeout:      options.Timing.Of(world.CloudOperation) * 2 / 3,
		StartCluster: func(ctx context.Context, spec fakes.ClusterSpec) (fakes.Cluster, error) {
			if !ready.Load() {
				return options.Cluster, nil
			}
			return options.Further(ctx, spec)
		},
		OnRequest: func(call fakes.Request) {
			if ready.Load() { // keep provisioning calls out of the arm's events
				request.AzureCall(world.AzureCall{Method: call.Method, Path: call.Path, Status: call.Status})
			}
		},
	})
	if err != nil {
		return nil, fmt.Errorf("start the ARM emulator: %w", err)
	}
	request.AddSecret(emulator.Token())
	if err := attach(ctx, w, emulator, options); err != nil {
		return nil, errors.Join(err, emulator.Close(context.WithoutCancel(ctx)))
	}
	ready.Store(true)
	return &Emulator{emulator, w.Azure}, nil
}

func attach(ctx context.Context, w *world.World, emulator *fakes.Azure, options Options) error {
	client, err := azure.Open(ctx, azure.Settings{
		Endpoint: emulator.Endpoint(), Token: emulator.Token(), CAPEM: emulator.CA(), Subscription: emulator.Subscription(),
	})
	if err != nil {
		return err
	}
	if err := createCluster(ctx, client, cmp.Or(options.Request.Region, defaultRegion)); err != nil {
		return fmt.Errorf("create the managed cluster: %w", err)
	}
	if w.Azure, err = client.Bind(ctx, group, cluster); err != nil {
		return err
	}

	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return err
	}
	cli, err := emulator.ConfigureCLI(options.Dir)
	if err != nil {
		return fmt.Errorf("configure az: %w", err)
	}
	w.Env = append(append(w.Env,
		"RELAPSE_ARM_ENDPOINT="+emulator.Endpoint(),
		"RELAPSE_ARM_CA="+filepath.Join(options.Dir, "ca.pem"),
		"RELAPSE_ARM_TOKEN="+emulator.Token(),
		"RELAPSE_SUBSCRIPTION="+emulator.Subscription(),
		"RELAPSE_RESOURCE_GROUP="+group,
		"RELAPSE_CLUSTER="+cluster,
		// Unlike SSL_CERT_FILE, this leaves the system's authorities in force.
		"SSL_CERT_DIR="+options.Dir,
		azurerm.SecretVariable+"="+emulator.Token(),
	), slices.Concat(cli, azurerm.Env(emulator.Endpoint(), emulator.Subscription()))...)
	w.Components = append(w.Components, reports.Component{Name: "azure", Version: "emulator"})
	return awaitSystemPool(ctx, w)
}

// plainVersion turns v1.34.3-custom+abc into 1.34.3, as ARM writes versions.
func plainVersion(version string) string {
	if end := strings.IndexAny(version, "-+"); end >= 0 {
		version = version[:end]
	}
	return strings.TrimPrefix(version, "v")
}
