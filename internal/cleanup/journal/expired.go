package journal

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/text/nested"
)

// Expired holds the ids of what runs have left in a subscription for longer
// than its tags allow.
type Expired struct {
	// Pools come first: their machines hold disks.
	Pools, Resources, Groups []string
	// Spared says which expired groups must stay, and why.
	Spared []string
}

// FindExpired needs no journal, and only reads.
func FindExpired(ctx context.Context, az *azure.Client, now time.Time) (found Expired, _ error) {
	subscription := "/subscriptions/" + az.Subscription
	groups, errGroups := az.ListPath(ctx, subscription+"/resourcegroups")
	resources, errResources := az.ListPath(ctx, subscription+"/resources")
	clusters, errClusters := az.ListPath(ctx, subscription+"/providers/Microsoft.ContainerService/managedClusters")
	if err := errors.Join(errGroups, errResources, errClusters); err != nil {
		return found, fmt.Errorf("list subscription %s: %w", az.Subscription, err)
	}
	due := func(resource object) bool {
		expires, err := time.Parse(time.RFC3339, tagOf(resource, ExpiresTag))
		run := tagOf(resource, RunTag)
		return err == nil && expires.Before(now) && run != "" && tagOf(resource, OwnerTag) != "" && !Alive(run)
	}
	// going holds the groups whose contents need no deletion of their own.
	going := map[string]bool{}
	for _, group := range groups {
		// AKS copies a cluster's tags to its node group, which goes with the cluster.
		if !due(group) || nested.Text(group, "managedBy") != "" {
			continue
		}
		name := nested.Text(group, "name")
		stranger := slices.IndexFunc(resources, func(r object) bool { return strings.EqualFold(groupOf(nested.Text(r, "id")), name) && !due(r) })
		if stranger >= 0 {
			found.Spared = append(found.Spared, fmt.Sprintf("%s: it holds %s, which is untagged or has not expired", nested.Text(group, "id"), nested.Text(resources[stranger], "id")))
			continue
		}
		going[strings.ToLower(name)] = true
		found.Groups = append(found.Groups, nested.Text(group, "id"))
	}
	for _, cluster := range clusters {
		if due(cluster) {
			going[strings.ToLower(nested.Text(cluster, "properties", "nodeResourceGroup"))] = true
			continue
		}
		for _, pool := range nested.Objects(cluster, "properties", "agentPoolProfiles") {
			if due(pool) {
				found.Pools = append(found.Pools, nested.Text(cluster, "id")+"/agentPools/"+nested.Text(pool, "name"))
			}
		}
	}
	for _, resource := range resources {
		// AKS copies a pool's tags to its scale set, which goes with the pool.
		id := nested.Text(resource, "id")
		if due(resource) && !going[strings.ToLower(groupOf(id))] && azure.PoolOf(resource) == "" {
			found.Resources = append(found.Resources, id)
		}
	}
	return found, nil
}

// All lists every id.
func (e Expired) All() []string { return slices.Concat(e.Pools, e.Resources, e.Groups) }

// Remove deletes them, and tells report of each. Its error lists what remains.
func (e Expired) Remove(ctx context.Context, az *azure.Client, report func(text string)) error {
	var mu sync.Mutex
	var remains []string
	remove := func(id string) {
		ctx, cancel := context.WithTimeout(ctx, operationTimeout)
		defer cancel()
		_, err := az.Do(ctx, http.MethodDelete, id, nil)
		mu.Lock()
		defer mu.Unlock()
		if err != nil && !azure.IsNotFound(err) {
			remains = append(remains, fmt.Sprintf("%s: %v", id, err))
		} else {
			report("removed " + id)
		}
	}
	// AKS takes one operation on a cluster at a time; groups are slow and independent.
	for _, id := range slices.Concat(e.Pools, e.Resources) {
		remove(id)
	}
	var groups sync.WaitGroup
	for _, id := range e.Groups {
		groups.Go(func() { remove(id) })
	}
	groups.Wait()
	if len(remains) == 0 {
		return nil
	}
	slices.Sort(remains)
	return errors.New("the sweep failed, and this remains:\n  " + strings.Join(remains, "\n  "))
}
