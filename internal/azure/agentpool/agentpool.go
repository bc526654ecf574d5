// Package agentpool reads and changes the node pools of a managed cluster, and
// finds their Nodes.
package agentpool

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/kube/poll"
	"github.com/relapse/relapse/internal/text/nested"
)

// Client is both sides of one managed cluster.
type Client struct {
	Kube  *kube.Client
	Azure *azure.Client
	// BusyTimeout is how long a write waits for another operation to end. Zero tries once.
	BusyTimeout time.Duration
}

// Pool is a pool as the detectors know it, and whether the autoscaler sets its count.
type Pool struct {
	hazards.Pool
	Autoscaled bool
	// System says that AKS will not let the pool be empty.
	System bool
	// Spot says that Azure may evict its machines.
	Spot bool
	// NodeImage is the version of the image that its machines are meant to run.
	NodeImage string
	// Unsupported says why the pool is not a running scale set that adds and deletes
	// machines to match its count, or is "" if it is one.
	Unsupported string
}

// Path is a pool's ARM id.
func (c Client) Path(name string) string {
	return c.Azure.ClusterID() + "/agentPools/" + url.PathEscape(name)
}

// Get reads one pool.
func (c Client) Get(ctx context.Context, name string) (Pool, error) {
	var model armcontainerservice.AgentPool
	if err := c.Azure.Read(ctx, c.Path(name), &model); err != nil {
		return Pool{}, fmt.Errorf("read pool %s: %w", name, err)
	}
	return c.convert(&model), nil
}

// List reads every pool.
func (c Client) List(ctx context.Context) ([]Pool, error) {
	client, err := armcontainerservice.NewAgentPoolsClient(c.Azure.Subscription, c.Azure.Credential, c.Azure.Options)
	if err != nil {
		return nil, err
	}
	var pools []Pool
	for pager := client.NewListPager(c.Azure.ResourceGroup, c.Azure.Cluster, nil); pager.More(); {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("list the pools of %s: %w", c.Azure.Cluster, azure.Explain(err))
		}
		for _, model := range page.Value {
			pools = append(pools, c.convert(model))
		}
	}
	return pools, nil
}

func (c Client) convert(model *armcontainerservice.AgentPool) Pool {
	pool := Pool{Pool: hazards.FromAgentPool(model)}
	pool.NodeResourceGroup = c.Azure.NodeResourceGroup
	p := ptr.Deref(model.Properties, armcontainerservice.ManagedClusterAgentPoolProfileProperties{})
	pool.Autoscaled = ptr.Deref(p.EnableAutoScaling, false)
	pool.System = ptr.Deref(p.Mode, "") == armcontainerservice.AgentPoolModeSystem
	pool.Spot = ptr.Deref(p.ScaleSetPriority, "") == armcontainerservice.ScaleSetPrioritySpot
	pool.NodeImage = ptr.Deref(p.NodeImageVersion, "")
	pool.Unsupported = unsupported(p)
	return pool
}

// unsupported accepts only the values that it knows, since AKS keeps adding kinds of pool.
func unsupported(p armcontainerservice.ManagedClusterAgentPoolProfileProperties) string {
	kind, mode := ptr.Deref(p.Type, "unknown"), ptr.Deref(p.Mode, "User")
	scaleDown, eviction := ptr.Deref(p.ScaleDownMode, "Delete"), ptr.Deref(p.ScaleSetEvictionPolicy, "Delete")
	power := ptr.Deref(ptr.Deref(p.PowerState, armcontainerservice.PowerState{}).Code, "Running")
	switch {
	case kind != "VirtualMachineScaleSets":
		return fmt.Sprintf("its type is %s, not a scale set", kind)
	case p.Count == nil:
		return "it has no count"
	case mode != "User" && mode != "System":
		return fmt.Sprintf("its mode is %s", mode)
	case scaleDown != "Delete":
		return fmt.Sprintf("its scale-down mode is %s, so it may keep stopped machines beyond its count", scaleDown)
	case eviction != "Delete":
		return fmt.Sprintf("its eviction policy is %s, so it may keep stopped machines", eviction)
	case power != "Running":
		return fmt.Sprintf("it is %s", power)
	}
	return ""
}

// Nodes lists a pool's Nodes. No selector would do: labels are what goes missing.
func (c Client) Nodes(ctx context.Context, pool Pool) ([]corev1.Node, error) {
	list, err := c.Kube.Typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(n corev1.Node) bool { return !pool.Owns(hazards.FromNode(&n)) }), nil
}

// AwaitNodes waits until the pool has its count of Nodes and no more, and those
// that are not among known are Ready. It returns the latter.
func (c Client) AwaitNodes(ctx context.Context, pool Pool, known []corev1.Node, within time.Duration) ([]corev1.Node, error) {
	old := make(map[types.UID]bool, len(known))
	for _, n := range known {
		old[n.UID] = true
	}
	var fresh []corev1.Node
	err := c.Await(ctx, within, func(ctx context.Context) error {
		nodes, err := c.Nodes(ctx, pool)
		if err != nil {
			return err
		}
		if len(nodes) != pool.Count {
			return fmt.Errorf("pool %s has a count of %d, but %d of its Nodes are registered", pool.Name, pool.Count, len(nodes))
		}
		fresh = slices.DeleteFunc(nodes, func(n corev1.Node) bool { return old[n.UID] })
		if i := slices.IndexFunc(fresh, func(n corev1.Node) bool { return !InService(&n) }); i >= 0 {
			return fmt.Errorf("node %s is not Ready", fresh[i].Name)
		}
		return nil
	})
	return fresh, err
}

// Await is poll.Until, at the pace that suits the cloud.
func (c Client) Await(ctx context.Context, within time.Duration, unmet func(context.Context) error) error {
	every := 200 * time.Millisecond
	if c.Azure != nil {
		every = c.Azure.PollEvery()
	}
	return poll.Until(ctx, every, within, unmet)
}

// Reimage boots a scale set instance from a fresh image. It uses the call for
// one instance: the scale set's own hits them all if the list of ids goes missing.
func (c Client) Reimage(ctx context.Context, node hazards.Node) error {
	return c.onInstance(ctx, node, "reimage", "reimaged")
}

// Evict has Azure take back a spot machine. It returns before the machine has gone.
func (c Client) Evict(ctx context.Context, node hazards.Node) error {
	return c.onInstance(ctx, node, "simulateEviction", "evicted")
}

// onInstance posts an action to the instance behind a Node, once Azure has confirmed that it is that machine.
func (c Client) onInstance(ctx context.Context, node hazards.Node, action, done string) error {
	vm, ok := node.VM()
	if !ok {
		return fmt.Errorf("node %s is not a scale set instance", node.Name)
	}
	path := azure.Instance{
		Subscription: c.Azure.Subscription, ResourceGroup: c.Azure.NodeResourceGroup, ScaleSet: vm.ScaleSet, ID: vm.InstanceID,
	}.Path()
	instance, err := c.Azure.Do(ctx, http.MethodGet, path, nil)
	if err != nil {
		return fmt.Errorf("read instance %s of %s: %w", vm.InstanceID, vm.ScaleSet, err)
	}
	if name := nested.Text(instance, "properties", "osProfile", "computerName"); !strings.EqualFold(name, node.Name) {
		return fmt.Errorf("instance %s of %s is the machine %q, not %s, so it was not %s", vm.InstanceID, vm.ScaleSet, name, node.Name, done)
	}
	if _, err := c.Azure.Do(ctx, http.MethodPost, path+"/"+action, nil); err != nil {
		return fmt.Errorf("%s instance %s of %s: %w", action, vm.InstanceID, vm.ScaleSet, err)
	}
	return nil
}

// InService reports whether the node controller, too, has seen that the node is
// Ready. Until then the scheduler passes it over.
func InService(node *corev1.Node) bool {
	return Ready(node) && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
}

// Ready reports whether the node's kubelet says that it is.
func Ready(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
