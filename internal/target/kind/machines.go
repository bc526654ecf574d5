package kind

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/internal/sim/akswebhook"
	"github.com/relapse/relapse/internal/target/kindcluster"
)

// machines runs the instances of one arm's pools on the cluster's workers. kind
// cannot add a node to a running cluster, so the others wait in reserve, with
// no kubelet running and no Node.
type machines struct {
	site       *site
	kubeconfig []byte
	webhook    *akswebhook.Webhook
	// fail ends the arm with an error.
	fail func(error)

	mu      sync.Mutex
	reserve []kindcluster.Node
	running map[string]kindcluster.Node
}

var _ fakes.Cluster = (*machines)(nil)

func (ms *machines) Kubeconfig() []byte { return ms.kubeconfig }

func (ms *machines) Declare(pool string, labels map[string]string, taints []corev1.Taint) {
	ms.webhook.Declare(pool, labels, taints)
}

// Boot ends the arm if it cannot: the failure is the target's own, and a check
// that saw the pool fail would call it a regression.
func (ms *machines) Boot(ctx context.Context, m fakes.Machine) error {
	err := ms.boot(ctx, m)
	if err != nil {
		ms.fail(err)
	}
	return err
}

func (ms *machines) boot(ctx context.Context, m fakes.Machine) error {
	// A command that has reached a node goes on without us, and could start a
	// kubelet after the arm's end. So it is waited for.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ms.site.patience())
	defer cancel()
	worker, again, err := ms.take(m.Name)
	if err != nil {
		return err
	}
	if again {
		if err := ms.wipe(ctx, m.Name, worker); err != nil {
			return err
		}
	}
	server := "https://" + ms.site.controlPlane.String() + ":6443"
	kubeconfig, err := ms.site.ca.Kubeconfig("kind", server, nil, "system:node:"+m.Name, "system:nodes")
	if err != nil {
		return err
	}
	_, err = worker.Shell(ctx, bootScript, kubeconfig, kubeletFlags(m))
	return err
}

// take returns the machine's worker, drawing on the reserve if it has none.
func (ms *machines) take(name string) (worker kindcluster.Node, again bool, err error) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if worker, again = ms.running[name]; again {
		return worker, true, nil
	}
	if len(ms.reserve) == 0 {
		return worker, false, fmt.Errorf("no worker is left for %s: all %d are in use; raise --kind-workers", name, len(ms.site.workers))
	}
	worker, ms.reserve = ms.reserve[0], ms.reserve[1:]
	ms.running[name] = worker
	return worker, false, nil
}

func (ms *machines) worker(name string) (kindcluster.Node, bool) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	worker, ok := ms.running[name]
	return worker, ok
}

func (ms *machines) wipe(ctx context.Context, name string, worker kindcluster.Node) error {
	if err := powerOff(ctx, worker); err != nil {
		return err
	}
	return deleteNode(ctx, ms.site.kube, name)
}

func (ms *machines) Remove(ctx context.Context, name string) error {
	worker, ok := ms.worker(name)
	if !ok {
		return nil
	}
	if err := ms.wipe(ctx, name, worker); err != nil {
		return err
	}
	ms.mu.Lock()
	defer ms.mu.Unlock()
	delete(ms.running, name)
	ms.reserve = append(ms.reserve, worker)
	return nil
}

// PowerOff stops a machine's kubelet and containers, and leaves its Node.
func (ms *machines) PowerOff(ctx context.Context, name string) error {
	return kubelets{ms}.Stop(ctx, name)
}

// SpareMachines keeps the surge of an upgrade within the workers that are left.
func (ms *machines) SpareMachines() int {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return len(ms.reserve)
}

// Stop leaves the workers running, as --keep-failed may want them. shutDown ends them.
func (ms *machines) Stop(context.Context) error { return nil }

// shutDown puts every worker back in reserve.
func (ms *machines) shutDown(ctx context.Context) error {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	var stopping errgroup.Group
	for _, name := range slices.Sorted(maps.Keys(ms.running)) {
		stopping.Go(func() error {
			if err := powerOff(ctx, ms.running[name]); err != nil {
				return err
			}
			// The arm's guard may refuse this. The inventory removes both.
			_ = deleteNode(ctx, ms.site.kube, name)
			return nil
		})
	}
	return stopping.Wait()
}

// kubelets are the machines' power switches.
type kubelets struct{ machines *machines }

func (k kubelets) Stop(ctx context.Context, node string) error {
	return k.run(ctx, node, powerOffScript)
}

func (k kubelets) Start(ctx context.Context, node string) error {
	return k.run(ctx, node, powerOnScript)
}

func (k kubelets) run(ctx context.Context, node, script string) error {
	worker, ok := k.machines.worker(node)
	if !ok {
		return fmt.Errorf("node %s is no instance of a pool", node)
	}
	_, err := worker.Shell(ctx, script, nil)
	return err
}
