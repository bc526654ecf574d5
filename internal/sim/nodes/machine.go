package nodes

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/relapse/relapse/fakes"
)

// machine is one boot of an instance: a reimage makes a new one.
type machine struct {
	fakes.Machine
	address string
	// node is the UID of the Node, from registration until the kubelet stops.
	node atomic.Pointer[types.UID]

	// mu is held across writes to the Node and its lease, so that none happens after the
	// kubelet has stopped.
	mu           sync.Mutex
	on           bool
	leaseVersion string
	refusal      string
	// reported is when the kubelet registered, or last wrote the Node's status.
	reported time.Time
}

// registration is empty unless the kubelet is running and has registered.
func (m *machine) registration() types.UID {
	if uid := m.node.Load(); uid != nil {
		return *uid
	}
	return ""
}

func (m *machine) power(on bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.on, m.leaseVersion, m.refusal = on, "", ""
	m.node.Store(nil)
}

func (c *Cluster) machine(name string) *machine {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machines[name]
}

// Machines names the machines that have booted and are not removed, also after Stop.
func (c *Cluster) Machines() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.machines))
}

// Boot starts a machine from a fresh image, in place of any of that name. Its
// kubelet has tried once to register by the time Boot returns.
func (c *Cluster) Boot(ctx context.Context, spec fakes.Machine) error {
	if c.machine(spec.Name) != nil {
		if err := c.Remove(ctx, spec.Name); err != nil {
			return err
		}
	}
	spec.Labels, spec.Taints = maps.Clone(spec.Labels), slices.Clone(spec.Taints)
	c.mu.Lock()
	c.nodeAddresses++
	c.machines[spec.Name] = &machine{Machine: spec, on: true, address: address(224, c.nodeAddresses+3)}
	c.mu.Unlock()
	if c.syncNode(ctx, spec.Name) != nil {
		c.nodeWork.AddRateLimited(spec.Name)
	}
	return nil
}

// Remove stops a machine, and deletes its Node and then its pods. The pod garbage
// collector would delete them after a minute, but not if a new Node had taken the
// name.
func (c *Cluster) Remove(ctx context.Context, name string) error {
	if m := c.machine(name); m != nil {
		m.power(false)
	}
	if err := c.api.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete Node %s: %w", name, err)
	}
	pods, err := c.api.CoreV1().Pods("").List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", name).String(),
	})
	if err != nil {
		return fmt.Errorf("list the pods of %s: %w", name, err)
	}
	for i := range pods.Items {
		if err := c.deletePod(ctx, &pods.Items[i]); err != nil {
			return fmt.Errorf("delete pod %s of %s: %w", pods.Items[i].Name, name, err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.machines, name)
	return nil
}

func (c *Cluster) deletePod(ctx context.Context, pod *corev1.Pod) error {
	now := metav1.NewDeleteOptions(0)
	now.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
	err := c.api.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *now)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) { // gone, or another pod has its name
		return nil
	}
	return err
}

// address returns the nth address from 10.block.0.0 on.
func address(block byte, n uint32) string {
	return netip.AddrFrom4([4]byte{10, block + byte(n>>16), byte(n >> 8), byte(n)}).String()
}
