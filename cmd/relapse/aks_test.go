package main

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/cleanup/journal"
	"github.com/relapse/relapse/reports"
)

const clusterWrite = "Microsoft.ContainerService/managedClusters/write"

// starvedPoolMade is the step of starved.yaml at which ARM has just accepted its pool.
const starvedPoolMade = " 6"

var expiredToken = emulatorapi.Fault{Kind: emulatorapi.Fail, Status: http.StatusUnauthorized, Code: "ExpiredAuthenticationToken"}

func TestAKS(t *testing.T) {
	t.Parallel()
	e := newEstate(t)

	e.run("nothing is created unasked", func(e *estate) {
		e.expect(2, "", []string{"run", "nodes-pool-canary", "--target", "aks", "--region", "uksouth"}, e.azure.Subscription, "relapse-uksouth-", "--yes")
		e.expect(2, "", e.onNewCluster("nodes-pools-match", "--dry-run"), "--dry-run needs a cluster that exists")
		e.expect(4, "kill 1", e.onItsCluster("nodes-pool-canary", "--region", "antarctica"), "not antarctica")
	})
	e.run("throttling, a failed create and a failed delete", func(e *estate) {
		e.inject(emulatorapi.Fault{Kind: emulatorapi.Throttle, Operation: clusterWrite, Count: 2, Duration: emulatorapi.Duration(10 * time.Millisecond)})
		e.inject(emulatorapi.Fault{Kind: emulatorapi.FailOperation, Operation: clusterWrite, Region: "uksouth", Code: "AllocationFailed"})
		e.inject(emulatorapi.Fault{Kind: emulatorapi.Fail, Operation: "*/resourceGroups/delete", Resource: "*swedencentral*", Status: 403, Code: "AuthorizationFailed", Count: 1})
		e.expect(4, "", e.onNewCluster("nodes-pool-canary", "--region", "uksouth"), "this remains", "/relapse-swedencentral-", "AuthorizationFailed")
		results := e.record().Results
		sweden, uk := results[0], results[1]
		if uk.Verdict != reports.Error || !strings.Contains(uk.Reason, "AllocationFailed") || !strings.Contains(uk.Reason, "correlation id") {
			e.Errorf("%s: %s: %s", uk.Region, uk.Verdict, uk.Reason)
		}
		for name, real := range map[string]bool{"kube-apiserver": true, "nodes": false, "azure": false} {
			if sweden.Verdict != reports.Held || !slices.ContainsFunc(sweden.Components, func(c reports.Component) bool { return c.Name == name && c.Real == real }) {
				e.Errorf("%s: %s on %v", sweden.Region, sweden.Verdict, sweden.Components)
			}
		}
		e.clean("removed /subscriptions/")
	})
	e.run("a component runs unless it has a webhook", func(e *estate) {
		webhook, err := filepath.Abs("testdata/crash/webhook.yaml")
		e.must(err)
		e.expect(0, "", e.onItsCluster("component.yaml", webhook), "HELD", "SKIPPED", "cannot call a webhook on this machine")
	})
	e.run("a pool that could not be deleted is not made", func(e *estate) {
		before, err := e.faults.Provider(e.Context())
		e.must(err)
		_, err = e.faults.SetProvider(e.Context(), emulatorapi.Provider{DeniedActions: []string{"*/agentPools/delete"}})
		e.must(err)
		e.expect(4, "kill 1", e.onItsCluster("nodes-pool-canary"), "may not Microsoft.ContainerService/managedClusters/agentPools/delete")
		before.DeniedActions = []string{"none"}
		_, err = e.faults.SetProvider(e.Context(), before)
		e.must(err)
	})
	e.run("throttling that lasts is an error", func(e *estate) {
		e.inject(emulatorapi.Fault{Kind: emulatorapi.Throttle, Operation: "*/agentPools/write", Duration: emulatorapi.Duration(10 * time.Millisecond)})
		e.expect(4, "", e.onItsCluster("failing.yaml"), "TooManyRequests", "correlation id")
	})
	e.run("a quota is an error, though a check has broken", func(e *estate) {
		e.inject(emulatorapi.Fault{
			Kind: emulatorapi.FailOperation, Operation: "*/agentPools/write",
			Code: "OperationNotAllowed", Message: "Operation could not be completed as it results in exceeding approved Total Regional Cores quota.",
		})
		e.expect(4, "", e.onItsCluster("starved.yaml"))
		if check := e.refusedWith("OperationNotAllowed").Arms[0].Checks[0]; check.State != reports.StateBroken {
			e.Errorf("the check is %s, so the verdict had no regression to pass over", check.State)
		}
	})
	e.run("a token that has expired is an error, and no wrong call", func(e *estate) {
		renew := e.inject(expiredToken)
		// Without a subscription the first request is for its name, before the plan is shown.
		for _, subscription := range []string{"", e.azure.Subscription} {
			e.expect(4, "", e.onNewCluster("nodes-pool-canary", "--subscription", subscription))
			e.refusedWith(expiredToken.Code)
		}
		renew()
	})
	e.run("a token that expires in mid-run is an error, and clean finishes with a new one", func(e *estate) {
		live, printed, resume := e.pause(starvedPoolMade, e.onItsCluster("starved.yaml")...)
		renew := e.inject(expiredToken)
		resume()
		if code, output := e.finish(live, printed); code != 4 || !strings.Contains(output, "this remains") || !strings.Contains(output, "/agentPools/drill: ") {
			e.Errorf("exit %d:\n%s", code, output)
		}
		e.refusedWith(expiredToken.Code)
		renew()
		e.clean("removed /subscriptions/", "/agentPools/drill")
	})
	e.run("a kill after the last change", func(e *estate) {
		e.expect(killed, "kill 18", e.onItsCluster("azure.yaml"))
		e.clean("/agentPools/drill", "/subnets/drill", "/disks/drill", "restored /subscriptions/", "restored nodes/")
	})
	e.run("a failed cluster is kept until it expires", func(e *estate) {
		e.expect(1, "", e.onNewCluster("failing.yaml", "--keep-failed", "--expire-after", "1ms"), "kept resource group")
		e.clean("nothing to clean")
		clusters, err := e.azure.ListPath(e.Context(), "/subscriptions/"+e.azure.Subscription+"/providers/Microsoft.ContainerService/managedClusters")
		if err != nil || !strings.Contains(fmt.Sprint(clusters), "name:drill") {
			e.Errorf("the failed arm's pool was not kept: %v", err)
		}
		e.expect(0, "", []string{"clean", "--expired"}, "removed /subscriptions/")
	})
	e.run("the sweep goes by tags alone", sweepGoesByTags)
}

// inject starts a fault, which must have struck by its end, or by the test's.
func (e *estate) inject(f emulatorapi.Fault) (end func()) {
	f, err := e.faults.AddFault(e.Context(), f)
	e.must(err)
	end = sync.OnceFunc(func() {
		if f, err := e.faults.RemoveFault(context.Background(), f.ID); err != nil || f.Hits == 0 {
			e.Errorf("the fault %+v never struck: %v", f, err)
		}
	})
	e.Cleanup(end)
	return end
}

// refusedWith returns the run's one result, which must be an error that Azure's support could look up.
func (e *estate) refusedWith(code string) reports.Result {
	e.Helper()
	result := e.record().Results[0]
	// The clean-up's own failure follows the first line.
	if cause, _, _ := strings.Cut(result.Reason, "\n"); result.Verdict != reports.Error || !strings.Contains(cause, code) || !strings.Contains(cause, "correlation id") {
		e.Errorf("want an error with %s and a correlation id, got %s: %s", code, result.Verdict, result.Reason)
	}
	return result
}

func sweepGoesByTags(e *estate) {
	tags := func(expires time.Duration) map[string]any {
		return map[string]any{journal.OwnerTag: "someone", journal.RunTag: "long-dead", journal.ExpiresTag: time.Now().Add(expires).Format(time.RFC3339)}
	}
	put := func(id string, tags, properties map[string]any) string {
		_, err := e.azure.Do(e.Context(), http.MethodPut, id, map[string]any{"location": e.azure.Region, "tags": tags, "properties": properties})
		e.must(err)
		return id
	}
	table := func(group, name string) string { return group + "/providers/Microsoft.Network/routeTables/" + name }
	untagged := put(e.azure.GroupID("untagged"), nil, nil)
	fresh := put(e.azure.GroupID("fresh"), tags(time.Hour), nil)
	mixed := put(e.azure.GroupID("mixed"), tags(-time.Hour), nil)
	stay := []string{untagged, fresh, mixed, put(table(mixed, "theirs"), nil, nil),
		put(table(untagged, "half-tagged"), map[string]any{journal.ExpiresTag: "2020-01-01T00:00:00Z"}, nil)}
	pool := e.azure.ClusterID() + "/agentPools/expired"
	_, err := e.azure.Do(e.Context(), http.MethodPut, pool, map[string]any{"properties": map[string]any{"count": 0, "vmSize": "Standard_D2s_v3", "tags": tags(-time.Hour)}})
	e.must(err)
	leave := []string{pool, put(e.azure.GroupID("expired"), tags(-time.Hour), nil), put(table(untagged, "ours"), tags(-time.Hour), nil)}

	e.expect(0, "", []string{"clean", "--expired", "--dry-run"}, "would remove ", "/agentPools/expired")
	e.expect(0, "", []string{"clean", "--expired"}, "left "+mixed)
	for _, id := range slices.Concat(stay, leave) {
		if _, err := e.azure.Do(e.Context(), http.MethodGet, id, nil); azure.IsNotFound(err) != slices.Contains(leave, id) {
			e.Errorf("%s: %v", id, err)
		}
	}
	for _, group := range stay[:3] {
		_, err := e.azure.Do(e.Context(), http.MethodDelete, group, nil)
		e.must(err)
	}
}
