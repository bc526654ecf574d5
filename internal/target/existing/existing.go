// Package existing is the target that runs on a cluster of the user's, which
// --context names.
package existing

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/cleanup/journal"
	"github.com/relapse/relapse/internal/component/once"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/shared"
	"github.com/relapse/relapse/internal/target/world"
)

type target struct {
	config  world.Config
	context *kube.Context
	kube    *kube.Client
	// azure is nil unless a managed cluster is named.
	azure   *azure.Client
	journal *journal.Journal

	// locked says why the node resource group cannot be written to, if it cannot.
	locked func() string

	survey    once.Map[struct{}, shared.Survey]
	cluster   once.Map[struct{}, *shared.Cluster]
	connected atomic.Pointer[shared.Cluster]
}

// Open reads the kubeconfig, and sends the cluster no request.
func Open(ctx context.Context, config world.Config) (_ world.Target, err error) {
	t := &target{config: config, journal: journal.New(ctx, config.RunID)}
	if t.context, err = kube.LoadContext(config.Kubeconfig, config.Context); err == nil {
		t.kube, err = t.context.Connect()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", world.ErrUsage, err)
	}
	if config.Cluster != "" {
		if t.azure, err = shared.OpenAzure(ctx, config); err != nil {
			return nil, err
		}
		t.locked = sync.OnceValue(func() string { return shared.NodeGroupLocked(ctx, t.azure, config.ResourceGroup, config.Cluster) })
	}
	return t, nil
}

func (t *target) Traits() world.Traits { return shared.Traits(t.azure) }

func (t *target) Lacks(need world.Need) string {
	switch need {
	case world.Azure, world.NodeResourceGroup:
		if t.azure == nil {
			return "no managed cluster is named; give --subscription, --resource-group and --cluster"
		} else if need == world.NodeResourceGroup {
			return t.locked()
		}
	case world.Nodes, world.RealKubelets:
		// A cluster that cannot be reached is an error, which Provision reports.
		switch survey, err := t.look(context.Background()); {
		case err != nil, survey.NodesHidden:
		case len(survey.Nodes) == 0:
			return fmt.Sprintf("the cluster of context %s has no nodes", t.context.Name)
		case need == world.RealKubelets && survey.Simulated():
			return fmt.Sprintf("the nodes of context %s are simulated and run no containers", t.context.Name)
		}
	}
	return shared.Lacks("existing", need)
}

func (t *target) look(ctx context.Context) (shared.Survey, error) {
	return t.survey.Do(ctx, struct{}{}, func() (shared.Survey, error) { return shared.Look(ctx, t.kube) })
}

func (t *target) Provision(ctx context.Context, r world.Request) (*world.World, error) {
	cluster, err := t.cluster.Do(ctx, struct{}{}, func() (*shared.Cluster, error) { return t.connect(ctx) })
	if err != nil {
		return nil, err
	}
	if az := cluster.Site.Azure; az != nil {
		if err := shared.SameRegion(r.Region, az); err != nil {
			return nil, err
		}
	}
	return cluster.Provision(ctx, r.WithDefaults())
}

func (t *target) connect(ctx context.Context) (*shared.Cluster, error) {
	survey, err := t.look(ctx)
	if err != nil {
		return nil, err
	}
	var az *azure.Client
	if t.azure != nil {
		if az, err = t.azure.Bind(ctx, t.config.ResourceGroup, t.config.Cluster); err != nil {
			return nil, err
		}
		if err := az.SameCluster(t.context.Name, survey.Nodes); err != nil && !survey.NodesHidden {
			return nil, err
		}
	}
	site := shared.Site(t.config, t.Traits(), az)
	site.Kube, site.Context = t.kube, t.context
	cluster := &shared.Cluster{
		Config: t.config, Journal: t.journal, Site: site, Survey: survey,
		Kubeconfig: func(context.Context) ([]byte, error) { return t.context.Kubeconfig() },
	}
	cluster.AddSecret(t.context.Credentials()...)
	t.connected.Store(cluster)
	return cluster, nil
}

func (t *target) Close(ctx context.Context) error {
	err := t.journal.Close(ctx)
	if cluster := t.connected.Load(); cluster != nil {
		err = errors.Join(err, cluster.Close())
	}
	return err
}
