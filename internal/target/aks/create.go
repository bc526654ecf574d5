package aks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/cleanup/journal"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/kube/poll"
	"github.com/relapse/relapse/internal/target/shared"
	"github.com/relapse/relapse/internal/target/world"
)

const (
	clusterName = "relapse"
	// defaultVMSize is of a series that new subscriptions can have. Three of it fit a quota of 10 vCPUs.
	defaultVMSize = "Standard_D2ds_v5"
	systemNodes   = 1
	// createTimeout also covers an emulator that has yet to build its control plane.
	createTimeout = 45 * time.Minute
)

func (t *target) vmSize() string { return cmp.Or(t.config.VMSize, defaultVMSize) }

func (t *target) lifetime() time.Duration {
	return cmp.Or(t.config.ExpireAfter, journal.DefaultLifetime)
}

// versions lists those that get a cluster in each region. "" leaves the choice to AKS.
func (t *target) versions() []string {
	if len(t.config.KubernetesVersions) == 0 {
		return []string{""}
	}
	return t.config.KubernetesVersions
}

var coresInSize = regexp.MustCompile(`^(?i)standard_[a-z]+(\d{1,3})[a-z]*_v[3-9]$`)

// quotaLine states what the run needs of a region's quota, as far as the size's name tells.
func (t *target) quotaLine() string {
	line := fmt.Sprintf("A region needs quota for %d × %s", t.peakMachines(), t.vmSize())
	if match := coresInSize.FindStringSubmatch(t.vmSize()); match != nil {
		cores, _ := strconv.Atoi(match[1])
		line += fmt.Sprintf(", which is %d vCPUs", cores*t.peakMachines())
	}
	return line + ".\n"
}

// plan is the text that the user is asked to confirm.
func (t *target) plan() string {
	var plan strings.Builder
	where := t.azure.Endpoint()
	if t.azure.Simulated {
		where += ", which is not Azure"
	}
	fmt.Fprintf(&plan, "In subscription %s (%s), relapse will create and then delete:\n", t.azure.Subscription, where)
	if t.config.Cluster != "" {
		fmt.Fprintf(&plan, "  the scenarios' pools, disks and subnets, in cluster %s of resource group %s\n", t.config.Cluster, t.config.ResourceGroup)
	} else {
		for _, region := range t.config.Regions {
			for _, version := range t.versions() {
				kubernetes := "Kubernetes " + cmp.Or(version, "at AKS's default version")
				fmt.Fprintf(&plan, "  in %s: resource group relapse-%[1]s-*, with a cluster (%s, one %s node)\n", region, kubernetes, t.vmSize())
			}
		}
		plan.WriteString("  the scenarios' pools, disks and subnets, in those clusters\n")
		plan.WriteString(t.quotaLine())
		if t.config.KeepFailed {
			plan.WriteString("With --keep-failed each failure keeps its cluster, and later scenarios get a new one.\n")
		}
	}
	fmt.Fprintf(&plan, "They are tagged with the owner %s, and expire after %s.", journal.Owner(), t.lifetime())
	return plan.String()
}

func (t *target) create(ctx context.Context, at slot) (*shared.Cluster, error) {
	region := strings.ToLower(strings.ReplaceAll(at.region, " ", ""))
	group := fmt.Sprintf("relapse-%s-%s", region, utilrand.String(6))
	scope := t.journal.Scope(shared.Site(t.config, t.Traits(), t.azure))
	keep := sync.OnceFunc(func() {
		scope.Release()
		t.config.Status(fmt.Sprintf("kept resource group %s; `relapse clean --expired` removes it once its tag %s has passed", group, journal.ExpiresTag))
	})
	t.config.Status(fmt.Sprintf("creating resource group %s and its cluster in %s", group, region))
	az := scope.Azure()
	if err := az.CreateGroup(ctx, group, region); err != nil {
		return nil, err
	}
	var cluster *shared.Cluster
	err := t.createCluster(ctx, az, group, region, at.version)
	if err == nil {
		cluster, err = t.connect(ctx, group, clusterName)
	}
	if err != nil {
		if t.config.KeepFailed && ctx.Err() == nil {
			keep()
		}
		return nil, fmt.Errorf("create a cluster in %s: %w", region, err)
	}
	cluster.Site.Disposable = true
	cluster.Keep = func() {
		keep()
		t.mu.Lock()
		defer t.mu.Unlock()
		first := slot{region: at.region, version: at.version}
		t.kept[first] = max(t.kept[first], at.generation+1)
	}
	return cluster, nil
}

func (t *target) createCluster(ctx context.Context, az *azure.Client, group, region, version string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, createTimeout, fmt.Errorf("it was not ready after %s", createTimeout))
	defer cancel()
	err := az.CreateCluster(ctx, azure.NewCluster{
		Group: group, Name: clusterName, Region: region, Version: version, Pool: "system", VMSize: t.vmSize(), Nodes: systemNodes,
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// survey inspects the cluster. For a new one it retries until the name resolves and a node is Ready.
func (t *target) survey(ctx context.Context, c *kube.Client) (survey shared.Survey, err error) {
	if t.config.Cluster != "" {
		return shared.Look(ctx, c)
	}
	timing := world.Timing{Intervals: t.Traits().Intervals, Scale: t.config.TimeScale}
	err = poll.Until(ctx, t.azure.PollEvery(), timing.Of(world.NodeReady), func(ctx context.Context) (err error) {
		survey, err = shared.Look(ctx, c)
		if err == nil && !slices.ContainsFunc(survey.Nodes, func(node corev1.Node) bool { return agentpool.Ready(&node) }) {
			return errors.New("its node did not become Ready")
		}
		return err
	})
	return survey, err
}
