package controlplane

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/component/supervisor"
	"github.com/relapse/relapse/internal/kube/poll"
)

// catchUpWithin bounds the wait for a restarted controller's first pass. One
// that cannot finish it, as behind a dead conversion webhook, may be the very
// damage that a scenario is after, so the restart then returns all the same.
const catchUpWithin = 30 * time.Second

func (p *Plane) managerFlags() []string {
	file := p.dir.Join
	return []string{
		"--controllers=" + strings.Join(append([]string{"*"}, p.options.WithoutControllers...), ",-"),
		"--use-service-account-credentials=true",
		"--service-account-private-key-file=" + file("tokens.key"),
		"--root-ca-file=" + file("ca.crt"),
		"--cluster-signing-cert-file=" + file("ca.crt"),
		"--cluster-signing-key-file=" + file("ca.key"),
		"--flex-volume-plugin-dir=" + file("flex"), // it makes this folder, by default under /usr
		"--node-monitor-period=" + min(p.NodeGrace/6, 5*time.Second).String(),
		"--node-monitor-grace-period=" + p.NodeGrace.String(),
	}
}

// addController prepares the controller manager or the scheduler.
func (p *Plane) addController(name string, atWork func(context.Context, *supervisor.Program, string) error, flags ...string) (*supervisor.Program, error) {
	program, err := p.Programs.Add(name)
	if err != nil {
		return nil, err
	}
	config, err := p.credentials("system:" + name)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := program.WriteKubeconfig(config)
	if err != nil {
		return nil, err
	}
	port, err := p.reserve()
	if err != nil {
		return nil, err
	}
	p.configure(program, port, func(ctx context.Context) error { return atWork(ctx, program, "https://"+port.Address()) }, append(flags,
		"--kubeconfig="+kubeconfig,
		"--leader-elect=false",
		"--kube-api-qps=1000",
		"--kube-api-burst=2000",
		"--authorization-always-allow-paths=",
	)...)
	return program, nil
}

// startControllers starts the scheduler and, unless it is to come later, the
// controller manager.
func (p *Plane) startControllers(ctx context.Context) (err error) {
	if p.manager, err = p.addController(programs.ControllerManager, p.managerAtWork, p.managerFlags()...); err != nil {
		return err
	}
	scheduler, err := p.addController(programs.Scheduler, p.schedulerAtWork)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return scheduler.Start(ctx) })
	if !p.options.LateManager {
		group.Go(func() error { return p.manager.Start(ctx) })
	}
	return group.Wait()
}

// Rediscover starts the controller manager afresh. Its garbage collector looks
// for kinds as it starts, and then only every 30 seconds.
func (p *Plane) Rediscover(ctx context.Context) error {
	p.manager.Stop()
	err := p.manager.Start(ctx)
	p.manager.ForgetRestarts()
	return err
}

// Stop kills one of the plane's programs.
func (p *Plane) Stop(ctx context.Context, name string) error { return p.Programs.Stop(ctx, name) }

// Start starts one of the plane's programs, and returns once it is at work.
func (p *Plane) Start(ctx context.Context, name string) error { return p.Programs.Start(ctx, name) }

func (p *Plane) awaitHealthy(ctx context.Context, server string) error {
	return poll.Until(ctx, 25*time.Millisecond, startWithin, func(ctx context.Context) error { return supervisor.Healthy(ctx, p.probes, server) })
}

func (p *Plane) schedulerAtWork(ctx context.Context, _ *supervisor.Program, server string) error {
	return p.awaitHealthy(ctx, server)
}

func (p *Plane) managerAtWork(ctx context.Context, manager *supervisor.Program, server string) error {
	if manager.Status().Restarts == 0 {
		// A new cluster holds nothing to catch up on, but admits no pod until
		// the manager has made the default service account.
		return poll.Until(ctx, 25*time.Millisecond, startWithin, func(ctx context.Context) error {
			_, err := p.Kube.Typed.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{})
			return err
		})
	}
	if err := p.awaitHealthy(ctx, server); err != nil {
		return err
	}
	drained := supervisor.Drained(p.probes, server+"/metrics")
	synced := false
	err := poll.Until(ctx, 50*time.Millisecond, catchUpWithin, func(ctx context.Context) error {
		if !synced {
			if err := p.managerSynced(ctx, manager, server); err != nil {
				return err
			}
			synced = true
		}
		return drained(ctx)
	})
	if err != nil && ctx.Err() == nil {
		p.options.Note(fmt.Sprintf("%s runs, but has not caught up: %v", manager.Name, err))
	}
	return ctx.Err()
}

// managerSynced fails until every controller's informers have listed.
func (p *Plane) managerSynced(ctx context.Context, manager *supervisor.Program, server string) error {
	metrics, err := supervisor.Get(ctx, p.probes, server+"/metrics")
	if err != nil {
		return err
	}
	// The informers start only once all controllers have. This queue gets an
	// item for each namespace, so it is never idle at the start.
	if supervisor.Queues(metrics)["serviceaccount"].Done == 0 {
		return errors.New("its controllers have not started")
	}
	_, err = supervisor.Startup(manager.Log.Latest())
	return err
}
