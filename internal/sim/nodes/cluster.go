// Package nodes gives a real control plane simulated kubelets. They register Nodes,
// keep leases and report on the pods that the real scheduler gives them; no container
// runs. All of them share two informers and a few workers, so the cost is linear in
// the number of nodes.
package nodes

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/sim/akswebhook"
	"github.com/relapse/relapse/internal/target/world"
)

// Options are all optional.
type Options struct {
	// Kubeconfig is what the managed cluster's credential calls return.
	Kubeconfig []byte
	// Listen opens the port for AKS's node webhook. Without it there is none.
	Listen func(context.Context) (*world.Listener, error)
	// Shutdown stops the control plane. Stop calls it last.
	Shutdown func(context.Context) error
	// Heartbeat is how often a lease is renewed; by default a kubelet's 10 s.
	Heartbeat time.Duration
	// StatusEvery is how often a Node's status is written although nothing has
	// changed; by default every minute.
	StatusEvery time.Duration
	// InTreeDisks has pods wait for their azureDisk volumes, as before CSI migration.
	// Today's attach/detach controller never reports a volume under that name.
	InTreeDisks bool
	// NoAddresses leaves a Node's IP address out, for a cluster whose real network
	// agent would try to route to it.
	NoAddresses bool
	// TimeScale multiplies the delays in pods' simulate.relapse annotations.
	TimeScale float64
	// Note receives what a kubelet would log, such as a refused registration.
	Note func(text string)
}

// Cluster runs machines against one control plane.
type Cluster struct {
	api     kubernetes.Interface
	options Options
	webhook *akswebhook.Webhook

	nodeCache, podCache          cache.Indexer
	nodeWork, leaseWork, podWork queue

	cancel  context.CancelFunc
	workers sync.WaitGroup
	stop    sync.Once

	mu       sync.Mutex
	machines map[string]*machine
	sandbox  map[types.UID]*sandbox
	// Addresses are never reused, so a count is all the bookkeeping they need.
	nodeAddresses, podAddresses uint32
}

var _ fakes.Cluster = (*Cluster)(nil)

// Start returns a cluster with no machines. It outlives ctx: only Stop ends it.
func Start(ctx context.Context, client *kube.Client, options Options) (*Cluster, error) {
	if options.TimeScale <= 0 {
		options.TimeScale = 1
	}
	if options.Heartbeat <= 0 {
		options.Heartbeat = 10 * time.Second
	}
	if options.StatusEvery <= 0 {
		options.StatusEvery = time.Minute
	}
	runCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c := &Cluster{
		api: client.Typed, options: options, cancel: cancel,
		machines: map[string]*machine{}, sandbox: map[types.UID]*sandbox{},
	}
	err := c.watch(ctx, runCtx)
	if err == nil && options.Listen != nil {
		var listener *world.Listener
		if listener, err = options.Listen(ctx); err == nil {
			c.webhook, err = akswebhook.Start(ctx, client, listener)
		}
	}
	if err != nil {
		cancel()
		c.workers.Wait()
		return nil, fmt.Errorf("start the simulated nodes: %w", err)
	}
	return c, nil
}

// Kubeconfig returns Options.Kubeconfig.
func (c *Cluster) Kubeconfig() []byte { return c.options.Kubeconfig }

// Declare tells AKS's node webhook which labels and taints a pool declares.
func (c *Cluster) Declare(pool string, labels map[string]string, taints []corev1.Taint) {
	if c.webhook != nil {
		c.webhook.Declare(pool, labels, taints)
	}
}

// Stop ends every kubelet, and then the control plane.
func (c *Cluster) Stop(ctx context.Context) (err error) {
	c.stop.Do(func() {
		c.cancel()
		c.workers.Wait()
		if c.webhook != nil {
			err = c.webhook.Close(ctx)
		}
		if c.options.Shutdown != nil {
			// The webhook's configuration goes with the control plane, which
			// may be dead already, so failing to delete it no longer matters.
			err = c.options.Shutdown(ctx)
		}
	})
	return err
}

// PowerOff stops a machine's kubelet, and leaves its Node.
func (c *Cluster) PowerOff(_ context.Context, name string) error { return c.power(name, false) }

// Kubelets returns an interface that stops and starts the machines' kubelets.
func (c *Cluster) Kubelets() world.Kubelets { return kubelets{c} }

type kubelets struct{ *Cluster }

// Stop leaves the Node as it is: the real node controller notices the missing heartbeats.
func (k kubelets) Stop(_ context.Context, node string) error { return k.power(node, false) }

// Start registers the Node again if it was deleted meanwhile.
func (k kubelets) Start(_ context.Context, node string) error { return k.power(node, true) }

func (c *Cluster) power(name string, on bool) error {
	m := c.machine(name)
	if m == nil {
		return fmt.Errorf("no simulated machine is named %s", name)
	}
	m.power(on)
	c.nodeWork.Add(name)
	return nil
}

func (c *Cluster) notef(format string, args ...any) {
	if c.options.Note != nil {
		c.options.Note(fmt.Sprintf(format, args...))
	}
}
