package emulator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/relapse/relapse/fakes/internal/faults"
)

// Cluster is the Kubernetes behind a managed cluster. The emulator decides
// which machines exist and what they are told; the Cluster runs them.
type Cluster interface {
	// Kubeconfig is what the cluster's credential calls return.
	Kubeconfig() []byte
	// Boot starts a machine from a fresh image, in place of any of that name.
	// It returns once the kubelet is started, which then registers its Node
	// and keeps trying while it is refused.
	Boot(ctx context.Context, m Machine) error
	// Remove ends a machine and deletes its Node.
	Remove(ctx context.Context, name string) error
	// Declare tells AKS's node webhook which labels and taints belong to a
	// pool. It changes no Node.
	Declare(pool string, labels map[string]string, taints []corev1.Taint)
	// Stop ends the cluster.
	Stop(ctx context.Context) error
}

// switchableCluster is a Cluster that can cut a machine's power and leave its Node.
type switchableCluster interface {
	PowerOff(ctx context.Context, name string) error
}

// boundedCluster is a Cluster that can boot only so many more machines.
type boundedCluster interface{ SpareMachines() int }

// Machine is what a scale set instance tells its kubelet.
type Machine struct {
	// Name is the name of the Node.
	Name       string
	Pool       string
	ProviderID string
	// Labels holds AKS's system labels as well as the pool's own.
	Labels            map[string]string
	Taints            []corev1.Taint
	VMSize            string
	MaxPods           int
	KubernetesVersion string
}

// ClusterSpec is the managed cluster that a Cluster is started for.
type ClusterSpec struct {
	ID, Name, ResourceGroup, Region string
	KubernetesVersion               string
	// EntraToken is set if the cluster signs users in through Entra ID. Its API
	// server should accept it as an administrator's bearer token.
	EntraToken string
}

func (s *Server) startKubernetes(ctx context.Context, cluster *resource) error {
	if s.config.StartCluster == nil || cluster.cluster.kubernetes != nil {
		return nil
	}
	spec := ClusterSpec{
		ID: cluster.id, Name: cluster.name, ResourceGroup: cluster.parent.name, Region: cluster.region(),
		KubernetesVersion: cluster.body.Text(clusterVersion),
	}
	if cluster.body.Bool("properties.aadProfile.managed") {
		spec.EntraToken = s.config.Token
	}
	var started Cluster
	err := s.unlocked(func() (err error) {
		started, err = s.config.StartCluster(ctx, spec)
		return err
	})
	if err != nil {
		return fmt.Errorf("starting the control plane: %w", err)
	}
	cluster.cluster.kubernetes = started
	return nil
}

func (s *Server) stopKubernetes(ctx context.Context, cluster *resource) error {
	kubernetes := cluster.cluster.kubernetes
	if kubernetes == nil {
		return nil
	}
	cluster.cluster.kubernetes, cluster.cluster.api = nil, nil
	return s.unlocked(func() error { return kubernetes.Stop(ctx) })
}

func declare(pool *resource, d definition) {
	if kubernetes := pool.parent.cluster.kubernetes; kubernetes != nil {
		kubernetes.Declare(pool.name, maps.Clone(d.Labels), slices.Clone(d.Taints))
	}
}

// machine decides what an instance's kubelet is told at this boot.
func (s *Server) machine(pool, instance *resource) Machine {
	state, group := instance.instance, instance.parent.parent
	own := definitionOf(pool.body)
	if state.reimages == 0 && s.quirks.scaleUpBootsOriginalPool() {
		own = pool.pool.original
	}
	labels := systemLabels(pool, instance)
	if lost, alsoLost := s.faults.Lose(faults.Boot{
		Region: pool.region(), Pool: pool.name, Node: nodeName(instance), Instance: state.number, Reimage: state.reimages > 0,
	}); lost {
		own = definition{}
		maps.DeleteFunc(labels, func(key, _ string) bool { return slices.Contains(alsoLost, key) })
	}
	maps.Copy(labels, own.Labels)
	return Machine{
		Name: nodeName(instance), Pool: pool.name, Labels: labels, Taints: withInitializationTaints(own.Taints, pool.body),
		ProviderID: "azure://" + group.parent.id + "/resourceGroups/" + strings.ToLower(group.name) + instance.id[len(group.id):],
		VMSize:     pool.body.Text("properties.vmSize"), MaxPods: pool.body.Int("properties.maxPods"),
		KubernetesVersion: pool.body.Text(poolVersion),
	}
}

// boot starts the kubelets of instances that belong to a pool.
func (s *Server) boot(ctx context.Context, instances []*resource) error {
	return s.onMachines(ctx, instances, func(pool, instance *resource) machineCall {
		m, state := s.machine(pool, instance), instance.instance
		return func(k Cluster) error {
			if state.removed {
				return nil
			}
			return k.Boot(ctx, m)
		}
	}, func(pool, instance *resource) { instance.instance.image = imageOf(pool) })
}

// shutDown removes the nodes of instances that belong to a pool, unless their whole cluster is going.
func (s *Server) shutDown(ctx context.Context, instances []*resource) error {
	return s.onMachines(ctx, instances, func(pool, instance *resource) machineCall {
		name, state, needless := nodeName(instance), instance.instance, pool.parent.doomed > 0
		return func(k Cluster) (err error) {
			if !needless && !state.removed {
				err = k.Remove(ctx, name)
				state.removed = err == nil
			}
			return err
		}
	}, func(_, _ *resource) {})
}

// machineCall runs without the server's lock, and with the instance's.
type machineCall func(Cluster) error

// onMachines prepares a call for each instance of a pool, makes them a few at
// a time, and tells done of each that succeeded.
func (s *Server) onMachines(ctx context.Context, instances []*resource, prepare func(pool, instance *resource) machineCall, done func(pool, instance *resource)) error {
	var calls []func() error
	for _, instance := range instances {
		pool := instance.parent.scaleSet.pool
		if pool == nil {
			continue
		}
		call, kubernetes, name := prepare(pool, instance), pool.parent.cluster.kubernetes, nodeName(instance)
		calls = append(calls, func() error {
			err := ctx.Err()
			if err == nil && kubernetes != nil {
				instance.instance.machine.Lock()
				err = call(kubernetes)
				instance.instance.machine.Unlock()
			}
			if err != nil {
				return fmt.Errorf("machine %s: %w", name, err)
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			done(pool, instance)
			return nil
		})
	}
	return s.unlocked(func() error {
		var group errgroup.Group
		group.SetLimit(8)
		for _, call := range calls {
			group.Go(call)
		}
		return group.Wait()
	})
}
