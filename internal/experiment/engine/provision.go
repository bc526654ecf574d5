package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/relapse/relapse/internal/cleanup/scratch"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
)

// provision opens the arm's world. On a shared cluster it first waits its turn:
// an arm that reaches beyond its namespace has the cluster to itself.
func (a *arm) provision(ctx context.Context, fail func(error)) (release func(), err error) {
	traits := a.engine.Target.Traits()
	if !traits.Shared {
		return func() {}, a.open(ctx, fail, false)
	}
	alone, writes := true, true
	// Where relapse owns the cluster, meeting a need changes it: no use in asking.
	if traits.UserOwned || len(a.job.Scenario.Needs) == 0 {
		if err := a.open(ctx, fail, true); err != nil {
			return nil, err
		}
		planned, err := a.plan(ctx)
		if err = errors.Join(err, a.world.Close(context.WithoutCancel(ctx), false)); err != nil {
			return nil, err
		}
		alone = slices.ContainsFunc(planned, func(p Planned) bool { return p.ClusterWide })
		writes = len(planned) > 0 || slices.ContainsFunc(slices.Concat(a.script.Expect, a.script.Keep), func(c observe.Check) bool { return c.DryRuns() })
	}
	var cluster string
	if a.engine.Regional {
		cluster = a.job.Region + " " + a.job.Kubernetes
	}
	held, _ := a.engine.clusters.LoadOrStore(cluster, &sync.RWMutex{})
	turn := held.(*sync.RWMutex).RLocker()
	if alone {
		turn = held.(*sync.RWMutex)
	}
	turn.Lock()
	if err = ctx.Err(); err == nil {
		err = a.open(ctx, fail, !writes)
	}
	if err != nil {
		turn.Unlock()
		return nil, err
	}
	return turn.Unlock, nil
}

// runPrefix begins the namespace of every arm of this engine.
func (e *Engine) runPrefix() string {
	e.prefixOnce.Do(func() { e.prefix = "relapse-" + rand.String(5) })
	return e.prefix
}

// open provisions a world and binds the scenario to it.
func (a *arm) open(ctx context.Context, fail func(error), readOnly bool) error {
	e, s := a.engine, a.job.Scenario
	kubernetes, err := e.Kubernetes(a.job, a.guarded())
	if err != nil {
		return err
	}
	request := world.Request{
		Scenario: s.Name, Namespace: fmt.Sprintf("%s%05s", e.runPrefix(), strconv.FormatInt(e.arms.Add(1), 36)), Needs: s.Needs, Params: a.params(),
		Region: a.job.Region, Seed: a.job.Seed, Kubernetes: kubernetes, ReadOnly: readOnly, AddsKinds: a.addsKinds, Proxies: a.proxies,
		WithoutControllers: a.withoutControllers,
		Log:                a.files.log, Event: a.events.add, AzureCall: a.events.azureCall, AddSecret: e.Secrets.Add, Fail: fail,
	}
	for name, value := range request.Params {
		e.Secrets.AddNamed(name, value)
	}
	w, err := e.Target.Provision(ctx, request)
	if err != nil {
		return err
	}
	if err := a.checkVersion(w); err != nil {
		return cmp.Or(w.Close(context.WithoutCancel(ctx), false), err)
	}
	place := scenario.Place{Namespace: request.Namespace, Region: cmp.Or(w.Region, a.job.Region), Seed: a.job.Seed}
	if z := w.Azure; z != nil {
		place.Region, place.Subscription, place.Cluster = z.Region, z.Subscription, z.Cluster
		place.ResourceGroup, place.NodeResourceGroup = z.ResourceGroup, z.NodeResourceGroup
	}
	a.region, a.place = place.Region, place
	a.world = w
	a.handle = step.NewArm(step.Config{
		World: w, Request: request, Timing: world.Timing{Intervals: e.Target.Traits().Intervals, Scale: e.TimeScale},
		RunPrefix: e.runPrefix(), Secrets: &e.Secrets, Context: cmp.Or(a.background, ctx), Dir: sync.OnceValues(a.unpack),
	})
	if a.script, err = s.Bind(request.Params, place, a.guarded()); err != nil {
		return errors.Join(err, w.Close(context.WithoutCancel(ctx), false))
	}
	return nil
}

func (a *arm) unpack() (string, error) {
	return a.job.Scenario.Unpack(func() (string, error) {
		dir, err := scratch.New()
		if err != nil {
			return "", err
		}
		a.handle.Defer(func(context.Context) error { return dir.Remove() })
		return dir.Join("catalog"), nil
	})
}
