// Package cni simulates what a CNI does to a new node. Its agent brings the network
// up, and its operator removes the start-up taint as Cilium's does. No packet is
// moved: a working network is an annotation on the Node.
package cni

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/kubectl/pkg/util/podutils"
)

// NetworkUpPrefix, followed by a CNI's name, is the Node annotation that holds
// the time from which that CNI's network has worked there.
const NetworkUpPrefix = "simulate.relapse/network-up."

// Config describes one CNI.
type Config struct {
	Name string
	// Namespace and Agents find the agent's pods.
	Namespace string
	Agents    labels.Selector
	// Taint is the key of the start-up taint.
	Taint string
	// NetworkDelay is how long after its agent is Ready a node's network works.
	NetworkDelay time.Duration
	// AwaitNetwork makes the operator wait for the network, not just the agent.
	AwaitNetwork bool
	// AgentOnly leaves the operator's work to a real one.
	AgentOnly bool
	Logf      func(format string, args ...any)
}

// CNI is a running agent and operator.
type CNI struct {
	Config
	client      kubernetes.Interface
	nodes, pods cache.SharedIndexInformer
	queue       workqueue.TypedRateLimitingInterface[string]
	cancel      context.CancelFunc
	running     sync.WaitGroup

	// Only the single worker goroutine uses these, so they need no lock.
	readySince map[types.UID]time.Time
	lastError  map[string]string
}

const byNode = "node"

// Start returns once the CNI is watching. Only Stop ends it.
func Start(ctx context.Context, client kubernetes.Interface, config Config) (*CNI, error) {
	podNode := func(pod any) ([]string, error) { return []string{pod.(*corev1.Pod).Spec.NodeName}, nil }
	core := client.CoreV1().RESTClient()
	agents := cache.NewFilteredListWatchFromClient(core, "pods", config.Namespace, func(o *metav1.ListOptions) { o.LabelSelector = config.Agents.String() })
	c := &CNI{
		Config: config,
		client: client,
		nodes:  cache.NewSharedIndexInformer(cache.NewListWatchFromClient(core, "nodes", "", fields.Everything()), &corev1.Node{}, 0, nil),
		pods:   cache.NewSharedIndexInformer(agents, &corev1.Pod{}, 0, cache.Indexers{byNode: podNode}),
		// The maximum back-off is short, because a rejected write can become allowed
		// without any watch event, as when a taint is taken off the pool.
		queue:      workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](20*time.Millisecond, 500*time.Millisecond)),
		readySince: map[types.UID]time.Time{},
		lastError:  map[string]string{},
	}
	runCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c.cancel = cancel
	handler := cache.ResourceEventHandlerFuncs{AddFunc: c.enqueue, UpdateFunc: func(_, o any) { c.enqueue(o) }}
	for _, informer := range []cache.SharedIndexInformer{c.nodes, c.pods} {
		if _, err := informer.AddEventHandler(handler); err != nil {
			c.Stop()
			return nil, err
		}
		c.running.Go(func() { informer.RunWithContext(runCtx) })
	}
	if !cache.WaitForCacheSync(ctx.Done(), c.nodes.HasSynced, c.pods.HasSynced) {
		c.Stop()
		return nil, fmt.Errorf("list the nodes and the pods of %s: %w", config.Name, context.Cause(ctx))
	}
	c.running.Go(func() { c.work(runCtx) })
	return c, nil
}

// Stop returns once the CNI has stopped writing.
func (c *CNI) Stop() {
	c.cancel()
	c.queue.ShutDown()
	c.running.Wait()
}

func (c *CNI) enqueue(object any) {
	switch o := object.(type) {
	case *corev1.Node:
		c.queue.Add(o.Name)
	case *corev1.Pod:
		c.queue.Add(o.Spec.NodeName)
	}
}

func (c *CNI) work(ctx context.Context) {
	for {
		name, stopped := c.queue.Get()
		if stopped {
			return
		}
		if err := c.reconcile(ctx, name); err == nil || apierrors.IsNotFound(err) || ctx.Err() != nil {
			c.queue.Forget(name)
			delete(c.lastError, name)
		} else {
			// Write conflicts on the Node are routine. Log any other error once.
			if !apierrors.IsInvalid(err) && !apierrors.IsConflict(err) && c.lastError[name] != err.Error() {
				c.lastError[name] = err.Error()
				c.Logf("%s on %s: %v", c.Name, name, err)
			}
			c.queue.AddRateLimited(name)
		}
		c.queue.Done(name)
	}
}

func (c *CNI) reconcile(ctx context.Context, name string) error {
	cached, exists, err := c.nodes.GetStore().GetByKey(name)
	if err != nil || !exists {
		return err
	}
	pods, err := c.pods.GetIndexer().ByIndex(byNode, name)
	if err != nil {
		return err
	}
	var agents []*corev1.Pod
	for _, pod := range pods {
		if agent := pod.(*corev1.Pod); hasStarted(agent) {
			agents = append(agents, agent)
		}
	}
	if len(agents) == 0 {
		return nil
	}
	// The network comes first, so that no watcher sees the taint go before it.
	node, up, err := c.bringNetworkUp(ctx, cached.(*corev1.Node))
	if err == nil && up {
		err = c.openGates(ctx, agents)
	}
	if err != nil || c.AgentOnly || c.AwaitNetwork && !up || !slices.ContainsFunc(agents, podutils.IsPodReady) {
		return err
	}
	if err := c.removeTaint(ctx, node); err != nil {
		return err
	}
	return c.reportUp(ctx, node)
}
