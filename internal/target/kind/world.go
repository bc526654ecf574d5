package kind

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/internal/cleanup/journal"
	"github.com/relapse/relapse/internal/cleanup/scratch"
	"github.com/relapse/relapse/internal/cleanup/teardown"
	"github.com/relapse/relapse/internal/component/pki"
	"github.com/relapse/relapse/internal/sim/akswebhook"
	"github.com/relapse/relapse/internal/target/emulated"
	"github.com/relapse/relapse/internal/target/kindcluster"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// azureSecret, in the arm's namespace, tells a pod how to reach the emulator.
const azureSecret = "relapse-azure"

// arm is one world on a cluster.
type arm struct {
	site        *site
	request     world.Request
	world       world.World
	dir         *scratch.Dir
	controllers controllers
	// removeNodes is set once the arm has machines, real or simulated.
	removeNodes func(context.Context) error
	// down ends what runs on this machine.
	down teardown.Stack
}

func (t *target) Provision(ctx context.Context, request world.Request) (*world.World, error) {
	request = request.WithDefaults()
	chosen, err := t.targetFor(ctx, request.Kubernetes)
	if err != nil {
		return nil, err
	}
	s, err := chosen.enter(ctx, request)
	if err != nil {
		return nil, err
	}
	a := &arm{site: s, request: request, controllers: controllers{site: s}}
	if err := a.provision(ctx); err != nil {
		return nil, errors.Join(err, a.close(ctx, ctx.Err() == nil))
	}
	return &a.world, nil
}

func (a *arm) provision(ctx context.Context) (err error) {
	s := a.site
	if a.dir, err = scratch.New(); err != nil {
		return err
	}
	a.down.Add(func(context.Context) error { return a.dir.Remove() })
	kubeconfig, err := s.ca.Kubeconfig(s.cluster.Name, s.kube.Config.Host, a.request.AddSecret, "relapse", pki.Masters)
	if err != nil {
		return err
	}
	file := a.dir.Join("kubeconfig")
	if err := os.WriteFile(file, kubeconfig, 0o600); err != nil {
		return err
	}
	a.world = world.World{
		Kube:        s.kube,
		Env:         []string{"KUBECONFIG=" + file, "KUBECACHEDIR=" + a.dir.Join("kubectl")},
		Components:  slices.Clone(s.components),
		Listen:      s.host.listen,
		Host:        world.Host{Address: s.host.address, Bind: s.host.bind},
		Controllers: &a.controllers,
		Close:       a.close,
	}
	if err := a.controllers.switchOff(ctx, a.request.WithoutControllers); err != nil {
		return err
	}
	if emulated.Wanted(a.request) {
		if err := a.manage(ctx, kubeconfig); err != nil {
			return err
		}
	}
	commands := s.journal.Scope(journal.Site{Namespace: a.request.Namespace})
	a.down.Add(commands.Undo)
	a.world.Undo = func(command []string, dir string) error { return commands.Command(command, dir, a.world.Env) }
	return nil
}

// useWorkers has the cluster's workers run the arm's instances.
func (a *arm) useWorkers(ctx context.Context, kubeconfig []byte) (fakes.Cluster, error) {
	s := a.site
	listener, err := s.host.listen(ctx)
	if err != nil {
		return nil, err
	}
	webhook, err := akswebhook.Start(ctx, s.kube, listener)
	if err != nil {
		return nil, err
	}
	a.down.Add(func(ctx context.Context) error {
		_ = webhook.Close(ctx) // a guard may protect its configuration; the inventory removes both
		return nil
	})
	workers := &machines{site: s, kubeconfig: kubeconfig, webhook: webhook, fail: a.request.Fail, reserve: slices.Clone(s.workers), running: map[string]kindcluster.Node{}}
	a.world.Kubelets, a.removeNodes = kubelets{workers}, workers.shutDown
	a.world.Network = network{workers}
	a.world.Components = append(a.world.Components, reports.Component{Name: world.NodesPart, Version: s.version, Real: true})
	return workers, nil
}

// manage makes the cluster a managed one.
func (a *arm) manage(ctx context.Context, kubeconfig []byte) error {
	s, startMachines := a.site, a.useWorkers
	if a.request.Wants(world.SimulatedKubelets) {
		startMachines = a.simulateNodes
	}
	cluster, err := startMachines(ctx, kubeconfig)
	if err != nil {
		return err
	}
	a.world.Components = append(a.world.Components, reports.Component{Name: world.NodeWebhookPart, Version: "simulated"})
	forPods, err := s.host.listen(ctx)
	if err != nil {
		return err
	}
	a.down.Do(func() { forPods.Close() })
	emulator, err := emulated.Attach(ctx, &a.world, emulated.Options{
		Request: a.request, Cluster: cluster, Version: s.version, Dir: a.dir.Join("az"),
		Timing:    world.Timing{Intervals: s.Traits().Intervals, Scale: s.config.TimeScale},
		Listeners: []net.Listener{forPods.Listener}, Hosts: []string{s.host.address},
		Further: func(context.Context, fakes.ClusterSpec) (fakes.Cluster, error) {
			return nil, errors.New("the kind target has one cluster; use --target local for more")
		},
	})
	if err != nil {
		return err
	}
	a.down.Add(emulator.Close)
	a.tellPods(emulator, forPods.URL)
	return nil
}

func (a *arm) tellPods(emulator *emulated.Emulator, endpoint string) {
	azure := a.world.Azure
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: azureSecret}, StringData: map[string]string{
		"RELAPSE_ARM_ENDPOINT":   endpoint,
		"RELAPSE_ARM_TOKEN":      emulator.Token(),
		"RELAPSE_SUBSCRIPTION":   azure.Subscription,
		"RELAPSE_RESOURCE_GROUP": azure.ResourceGroup,
		"RELAPSE_CLUSTER":        azure.Cluster,
		"ca.pem":                 string(emulator.CA()),
	}}
	a.world.OnNamespaceCreated = func(ctx context.Context) error {
		if _, err := a.site.kube.Typed.CoreV1().Secrets(a.request.Namespace).Create(ctx, secret, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("make the Secret %s: %w", azureSecret, err)
		}
		return nil
	}
}

func (a *arm) close(ctx context.Context, failed bool) error {
	s := a.site
	if failed {
		s.exportLogs(a.request)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.patience())
	defer cancel()
	err := a.down.Run(ctx)
	keep := failed && s.config.KeepFailed
	var unfit error
	if !keep && !a.request.ReadOnly {
		// Other arms may keep the cluster from being restored for a long time.
		_ = s.kube.Typed.CoreV1().Namespaces().Delete(ctx, a.request.Namespace, metav1.DeleteOptions{})
		if a.removeNodes != nil {
			unfit = a.removeNodes(ctx)
		}
		unfit = errors.Join(unfit, a.controllers.restart(ctx))
	}
	return errors.Join(err, s.leave(ctx, s, keep, unfit))
}
