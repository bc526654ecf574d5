// Package pooltest gives tests of pools a real control plane with simulated
// kubelets, and each test an ARM emulator of its own in front of it.
package pooltest

import (
	"context"
	"fmt"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/component/controlplane"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/sim/nodes"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/testenv/planetest"
	"github.com/relapse/relapse/internal/testenv/steptest"
)

// Lab is one test's arm. The tests share their Nodes, so each gives its pools
// names of its own.
type Lab struct {
	*steptest.Arm
	Pools    agentpool.Client
	Emulator *emulatorapi.Client
}

// Run runs the tests on one control plane. They mostly wait, so they all run at once.
func Run(t *testing.T, kinds step.Kinds, tests map[string]func(*testing.T, Lab)) {
	plane := planetest.StartWith(t, controlplane.Options{NodeGrace: 10 * time.Second})
	cluster, err := nodes.Start(t.Context(), plane.Kube, nodes.Options{Kubeconfig: plane.Kubeconfig, Listen: plane.Listen, Heartbeat: 2 * time.Second})
	Must(t, err)
	t.Cleanup(func() { Must(t, cluster.Stop(context.Background())) })

	var wg sync.WaitGroup
	var count atomic.Int64
	for name, test := range tests {
		wg.Go(func() {
			t.Run(name, func(t *testing.T) {
				cloud := emulate(t, cluster, fmt.Sprint("system", count.Add(1)))
				lab := Lab{Arm: steptest.New(t, plane, kinds), Pools: agentpool.Client{Kube: plane.Kube, Azure: cloud}}
				var err error
				lab.Emulator, err = emulatorapi.New(cloud)
				Must(t, err)
				lab.World.Azure, lab.World.Kubelets = cloud, cluster.Kubelets()
				lab.Intervals[world.CloudOperation] = 2 * time.Minute
				test(t, lab)
			})
		})
	}
	wg.Wait()
}

// borrowed outlives the emulators that use it.
type borrowed struct{ fakes.Cluster }

func (borrowed) Stop(context.Context) error { return nil }

func emulate(t *testing.T, cluster fakes.Cluster, name string) *azure.Client {
	ctx := t.Context()
	emulator, err := fakes.NewAzure(fakes.Options{
		StartCluster: func(context.Context, fakes.ClusterSpec) (fakes.Cluster, error) { return borrowed{cluster}, nil },
	})
	Must(t, err)
	t.Cleanup(func() { Must(t, emulator.Close(context.Background())) })
	cloud, err := azure.Open(ctx, azure.Settings{Endpoint: emulator.Endpoint(), Token: emulator.Token(), CAPEM: emulator.CA(), Subscription: emulator.Subscription()})
	Must(t, err)
	t.Cleanup(cloud.CloseIdle)

	Must(t, cloud.CreateGroup(ctx, name, "swedencentral"))
	Must(t, cloud.CreateCluster(ctx, azure.NewCluster{Group: name, Name: name, Region: "swedencentral", Pool: name, VMSize: "Standard_D4s_v5", Nodes: 1}))
	bound, err := cloud.Bind(ctx, name, name)
	Must(t, err)
	return bound
}

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Nodes returns a pool's Nodes in the order of their instances.
func (l Lab) Nodes(t *testing.T, name string) []corev1.Node {
	t.Helper()
	var pool agentpool.Pool
	pool.Name = name
	found, err := l.Pools.Nodes(t.Context(), pool)
	Must(t, err)
	return found
}

// Reimaged lists the decimal id of an instance once for each of its reimages.
func (l Lab) Reimaged(t *testing.T) (ids []string) {
	t.Helper()
	instances, err := l.Emulator.Instances(t.Context())
	Must(t, err)
	for _, instance := range instances {
		for range instance.Reimages {
			ids = append(ids, path.Base(instance.ID))
		}
	}
	slices.Sort(ids)
	return ids
}
