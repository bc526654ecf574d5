// Package shared makes worlds on a cluster that outlives them. It is what the
// targets existing and aks have in common.
package shared

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/cleanup/cascade"
	"github.com/relapse/relapse/internal/cleanup/journal"
	"github.com/relapse/relapse/internal/cleanup/scratch"
	"github.com/relapse/relapse/internal/cleanup/teardown"
	"github.com/relapse/relapse/internal/component/once"
	"github.com/relapse/relapse/internal/kube/liveness"
	"github.com/relapse/relapse/internal/target/readiness"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// Cluster is a cluster that arms meet on.
type Cluster struct {
	Config  world.Config
	Journal *journal.Journal
	// Site holds the plain clients. Each arm gets a copy.
	Site   journal.Site
	Survey Survey
	// Kubeconfig returns one that knows this cluster alone.
	Kubeconfig func(context.Context) ([]byte, error)
	// Keep, if set, hands the whole cluster over after an arm has failed under --keep-failed.
	Keep func()

	lease once.Map[struct{}, *lease]
	dir   once.Map[struct{}, *scratch.Dir]
	down  teardown.Stack

	mu          sync.Mutex
	credentials []string
}

// AddSecret names a credential that must appear in no arm's output.
func (c *Cluster) AddSecret(secrets ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.credentials = append(c.credentials, secrets...)
}

// Provision makes the world of one arm.
func (c *Cluster) Provision(ctx context.Context, r world.Request) (_ *world.World, err error) {
	site := c.Site
	site.Namespace, site.ReadOnly = r.Namespace, r.ReadOnly
	site.Note = func(text string) {
		r.Event(reports.EventNote, text)
		c.Config.Status(text)
	}
	scope := c.Journal.Scope(site)
	w := &world.World{UserOwned: !site.Disposable, Components: c.Survey.Components(site.Azure)}
	if w.Kube, err = scope.Kube(); err != nil {
		return nil, err
	}
	if r.ReadOnly {
		w.Cascade = &cascade.Finder{Kube: site.Kube}
	}
	if site.Azure != nil {
		w.Region, w.AzureTags = site.Azure.Region, scope.Tags
		if r.Wants(world.Azure) {
			w.Azure = scope.Azure().Observed(func(method, path string, status int) {
				r.AzureCall(world.AzureCall{Method: method, Path: path, Status: status})
			})
		}
	}
	if w.Env, err = c.env(ctx, r); err != nil {
		return nil, err
	}
	c.mu.Lock()
	for _, secret := range append([]string{c.Config.ARMToken}, c.credentials...) {
		r.AddSecret(secret)
	}
	c.mu.Unlock()
	unwatch := func() bool { return true }
	// Nobody else knows of a cluster that this run has created.
	if !r.ReadOnly && !site.Disposable {
		if site.Azure != nil && c.Config.PoolMachines[r.Scenario] > 0 {
			// A pool that can be made and not deleted would stay, and be billed.
			rights := CheckAzureRights(ctx, site.Azure, site.Azure.ClusterID(), WritePool, DeletePool)
			if err := (readiness.Report{rights}).Enforce(c.Config.Status); err != nil {
				return nil, err
			}
		}
		held, err := c.lease.Do(ctx, struct{}{}, func() (*lease, error) {
			if err := checkRightsToRun(ctx, site.Kube).Enforce(c.Config.Status); err != nil {
				return nil, err
			}
			return c.acquire(ctx)
		})
		if err != nil {
			return nil, err
		}
		if held.life.Err() != nil {
			return nil, context.Cause(held.life)
		}
		unwatch = context.AfterFunc(held.life, func() { r.Fail(context.Cause(held.life)) })
	}
	w.Undo = func(command []string, dir string) error { return scope.Command(command, dir, w.Env) }
	w.Close = func(ctx context.Context, failed bool) error {
		unwatch()
		// The journal sets its own limits, and Azure may need more than an arm gets.
		ctx = context.WithoutCancel(ctx)
		switch keep := failed && c.Config.KeepFailed; {
		case keep && c.Keep != nil:
			c.Keep()
			return scope.Abandon(ctx)
		case keep && scope.KeepNamespace():
			c.Config.Status(fmt.Sprintf("kept namespace %s until `relapse clean`; all else is undone", r.Namespace))
		}
		return c.undo(ctx, scope)
	}
	return w, nil
}

// undo returns once the API server has noticed: a guard that is gone but still
// in force would refuse the next arm's fault.
func (c *Cluster) undo(ctx context.Context, arm *journal.Scope) error {
	if !arm.MayChangeAdmission() {
		return arm.Undo(ctx)
	}
	looking, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	before, unseen := liveness.Take(looking, c.Site.Kube)
	if err := arm.Undo(ctx); err != nil {
		return err
	}
	sentinels := c.Journal.Scope(c.Site)
	client, err := sentinels.Kube()
	if unseen = cmp.Or(unseen, err); unseen == nil {
		looking, cancel := context.WithTimeout(ctx, c.Site.DefaultTimeout)
		defer cancel()
		unseen = liveness.Await(looking, client, before, c.Site.DefaultTimeout)
	}
	if unseen != nil {
		c.Config.Status(fmt.Sprintf("the arm is undone, but its guard may act for a moment yet: %v", unseen))
	}
	return sentinels.Undo(ctx)
}

// env gives each arm a kubeconfig of its own, which its commands may write to.
func (c *Cluster) env(ctx context.Context, r world.Request) ([]string, error) {
	dir, err := c.dir.Do(ctx, struct{}{}, func() (*scratch.Dir, error) {
		dir, err := scratch.New()
		if err == nil {
			c.down.Add(func(context.Context) error { return dir.Remove() })
		}
		return dir, err
	})
	if err != nil {
		return nil, err
	}
	kubeconfig, err := c.Kubeconfig(ctx)
	if err != nil {
		return nil, err
	}
	file := dir.Join(r.Namespace + ".kubeconfig")
	if err := os.WriteFile(file, kubeconfig, 0o600); err != nil {
		return nil, err
	}
	env := []string{"KUBECONFIG=" + file, "KUBECACHEDIR=" + dir.Join("kubectl")}
	if c.Site.Azure == nil {
		return env, nil
	}
	more, err := azureEnv(c.Config, c.Site.Azure)
	return append(env, more...), err
}

// Close comes after the journal's, which needs the lease kept up to its end.
func (c *Cluster) Close() error { return c.down.Run(context.Background()) }

// Site is the part of a journal's site that the settings decide.
func Site(config world.Config, traits world.Traits, az *azure.Client) journal.Site {
	// A namespace takes as long as its pods; with Azure, a disk or a pool may be in the way.
	patience := max(90*time.Second, traits.Intervals[world.PodReady])
	if az != nil {
		patience = max(patience, traits.Intervals[world.CloudOperation])
	}
	return journal.Site{
		Azure:          az,
		Tags:           journal.Tags{Owner: journal.Owner(), Lifetime: config.ExpireAfter},
		DefaultTimeout: max(30*time.Second, time.Duration(float64(patience)*config.TimeScale)),
		Note:           config.Status,
	}
}
