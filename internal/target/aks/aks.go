// Package aks is the target that runs on Azure Kubernetes Service: on a cluster
// that it creates in each region, or on one that exists.
package aks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/cleanup/journal"
	"github.com/relapse/relapse/internal/component/once"
	"github.com/relapse/relapse/internal/target/readiness"
	"github.com/relapse/relapse/internal/target/shared"
	"github.com/relapse/relapse/internal/target/world"
)

type target struct {
	config  world.Config
	azure   *azure.Client
	journal *journal.Journal
	// clusters caches failures too, so a failing region is tried only once while the others continue.
	clusters once.Map[slot, *shared.Cluster]
	// The checks before a cluster is created read each thing once.
	subscription once.Map[struct{}, readiness.Report]
	offers       once.Map[string, offer]
	warned       sync.Map
	// locked says why the node resource group of a cluster that exists cannot be written to, if it cannot.
	locked func() string

	mu sync.Mutex
	// kept counts, by first slot, the clusters that --keep-failed has kept. They are not used again.
	kept      map[slot]int
	connected []*shared.Cluster
}

// slot identifies a cluster of this run. The generation goes up each time that one is kept.
type slot struct {
	region, version string
	generation      int
}

// Open has the user confirm what will be created. Each cluster is created when
// an arm first needs it.
func Open(ctx context.Context, config world.Config) (_ world.Target, err error) {
	if config.Cluster == "" && len(config.Regions) == 0 {
		return nil, fmt.Errorf("%w: --target aks needs --region, or --resource-group and --cluster for a cluster that exists", world.ErrUsage)
	}
	t := &target{config: config, journal: journal.New(ctx, config.RunID), kept: map[slot]int{}}
	if t.azure, err = shared.OpenAzure(ctx, config); err != nil {
		return nil, err
	}
	t.locked = sync.OnceValue(func() string { return shared.NodeGroupLocked(ctx, t.azure, config.ResourceGroup, config.Cluster) })
	if err := t.confirm(); err != nil {
		return nil, fmt.Errorf("%w: %w", world.ErrUsage, err)
	}
	return t, nil
}

func (t *target) confirm() error {
	switch {
	case t.config.DryRun && t.config.Cluster == "":
		return fmt.Errorf("--dry-run needs a cluster that exists; give --resource-group and --cluster. Without --dry-run:\n%s", t.plan())
	case t.config.DryRun:
		return nil
	case t.config.Confirm == nil:
		return fmt.Errorf("%s\nThis needs confirmation, and there is no terminal: pass --yes", t.plan())
	}
	return t.config.Confirm(t.plan())
}

func (t *target) Traits() world.Traits { return shared.Traits(t.azure) }

func (t *target) Lacks(need world.Need) string {
	if need == world.RealKubelets && t.azure.Simulated {
		return "the nodes behind " + t.azure.Endpoint() + " are simulated and run no containers"
	}
	if need == world.NodeResourceGroup && t.config.Cluster != "" {
		return t.locked()
	}
	return shared.Lacks("aks", need)
}

func (t *target) Provision(ctx context.Context, r world.Request) (*world.World, error) {
	var at slot
	if t.config.Cluster == "" {
		if r.Region == "" {
			r.Region = t.config.Regions[0]
		}
		if !slices.Contains(t.config.Regions, r.Region) {
			return nil, fmt.Errorf("region %s is not in the plan that was confirmed", r.Region)
		}
		at = slot{region: r.Region, version: strings.TrimPrefix(cmp.Or(r.Kubernetes.Version, t.versions()[0]), "v")}
		if !slices.Contains(t.versions(), at.version) {
			return nil, fmt.Errorf("version %s is not in the plan that was confirmed", at.version)
		}
		if err := t.preflight(ctx, at, r.Scenario); err != nil {
			return nil, err
		}
		t.mu.Lock()
		at.generation = t.kept[at]
		t.mu.Unlock()
	}
	r = r.WithDefaults()
	r.AddSecret(t.config.ARMToken)
	cluster, err := t.clusters.Do(ctx, at, func() (*shared.Cluster, error) {
		if t.config.Cluster == "" {
			return t.create(ctx, at)
		}
		return t.connect(ctx, t.config.ResourceGroup, t.config.Cluster)
	})
	if err == nil {
		err = shared.SameRegion(r.Region, cluster.Site.Azure)
	}
	if err != nil {
		return nil, err
	}
	return cluster.Provision(ctx, r)
}

func (t *target) connect(ctx context.Context, group, name string) (*shared.Cluster, error) {
	az, err := t.azure.Bind(ctx, group, name)
	if err != nil {
		return nil, err
	}
	cluster := &shared.Cluster{Config: t.config, Journal: t.journal, Site: shared.Site(t.config, t.Traits(), az)}
	access, err := az.Access(ctx, func(secret string) { cluster.AddSecret(secret) })
	if err != nil {
		return nil, err
	}
	cluster.Site.Kube, cluster.Site.Managed, cluster.Kubeconfig = access.Kube, true, access.Kubeconfig
	if cluster.Survey, err = t.survey(ctx, access.Kube); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.connected = append(t.connected, cluster)
	return cluster, nil
}

func (t *target) Close(ctx context.Context) error {
	t.mu.Lock()
	connected := t.connected
	t.mu.Unlock()
	if t.config.Cluster == "" && len(connected) > 0 {
		t.config.Status("deleting the run's resource groups")
	}
	err := t.journal.Close(ctx)
	for _, cluster := range connected {
		err = errors.Join(err, cluster.Close())
	}
	t.azure.CloseIdle()
	return err
}
