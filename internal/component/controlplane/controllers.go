package controlplane

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/component/child"
	"github.com/relapse/relapse/internal/component/programs"
)

// addControllers prepares the controller manager and the scheduler.
func (p *Plane) addControllers() error {
	file := p.dir.Join
	for name, flags := range map[string][]string{
		programs.Scheduler: nil,
		programs.ControllerManager: {
			"--use-service-account-credentials=true",
			"--service-account-private-key-file=" + file("tokens.key"),
			"--root-ca-file=" + file("ca.crt"),
			"--cluster-signing-cert-file=" + file("ca.crt"),
			"--cluster-signing-key-file=" + file("ca.key"),
			"--flex-volume-plugin-dir=" + file("flex"), // it makes this folder, by default under /usr
			"--node-monitor-period=" + min(p.NodeGrace/6, 5*time.Second).String(),
			"--node-monitor-grace-period=" + p.NodeGrace.String(),
		},
	} {
		kubeconfig, err := p.Credentials("system:" + name)
		if err != nil {
			return err
		}
		port, err := p.reserve()
		if err != nil {
			return err
		}
		service, err := p.service(name, port, child.Answers(p.probes, "https://"+port.Address()+"/healthz"), append(flags,
			"--kubeconfig="+kubeconfig,
			"--leader-elect=false",
			"--kube-api-qps=1000",
			"--kube-api-burst=2000",
			"--authorization-always-allow-paths=",
		)...)
		if err != nil {
			return err
		}
		p.Adopt(service)
	}
	return nil
}

// startControllers starts the controller manager and the scheduler, and returns
// once a pod could be admitted.
func (p *Plane) startControllers(ctx context.Context) error {
	group, groupCtx := errgroup.WithContext(ctx)
	manager := p.controllers[programs.ControllerManager]
	healthy := manager.Ready
	manager.Ready = p.admitsPods
	defer func() { manager.Ready = healthy }()
	for _, service := range p.controllers {
		group.Go(func() error { return service.Start(groupCtx) })
	}
	return group.Wait()
}

// Adopt makes a controller one of the plane's, to be stopped and started by name
// and to end with it. Call it before the plane is shared between goroutines.
func (p *Plane) Adopt(controller *child.Service) {
	p.controllers[controller.Name] = controller
	p.down.Do(controller.Stop)
}

// Stop kills a controller.
func (p *Plane) Stop(_ context.Context, name string) error {
	controller, err := p.controller(name)
	if err == nil {
		controller.Stop()
	}
	return err
}

// Start starts a stopped controller, and returns once it is ready.
func (p *Plane) Start(ctx context.Context, name string) error {
	controller, err := p.controller(name)
	if err != nil {
		return err
	}
	return controller.Start(ctx)
}

func (p *Plane) controller(name string) (*child.Service, error) {
	if controller, ok := p.controllers[name]; ok {
		return controller, nil
	}
	return nil, fmt.Errorf("this world has no controller %q; it has %s", name, strings.Join(slices.Sorted(maps.Keys(p.controllers)), ", "))
}

// admitsPods waits for the default service account, which the controller
// manager makes well after it calls itself healthy.
func (p *Plane) admitsPods(ctx context.Context) error {
	_, err := p.Kube.Typed.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{})
	return err
}
