package shared

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/target/readiness"
	"github.com/relapse/relapse/internal/text/nested"
)

// The actions that scenarios take on a managed cluster.
const (
	ReadCluster     = "Microsoft.ContainerService/managedClusters/read"
	ListCredentials = "Microsoft.ContainerService/managedClusters/listClusterUserCredential/action"
	WritePool       = "Microsoft.ContainerService/managedClusters/agentPools/write"
	DeletePool      = "Microsoft.ContainerService/managedClusters/agentPools/delete"
)

// MendSignIn is the way out where Azure has no token, or refuses it.
const MendSignIn = "sign in with `az login`, or set the variables of a service principal or a workload identity"

// CheckSignIn reads the subscription, which any role in it allows.
func CheckSignIn(ctx context.Context, az *azure.Client) readiness.Finding {
	const subject = "sign-in"
	found, err := az.Do(ctx, http.MethodGet, az.SubscriptionID()+"?api-version=2022-12-01", nil)
	state := nested.Text(found, "state")
	switch status := azure.Status(err); {
	case err == nil && slices.Contains([]string{"Disabled", "Deleted", "Warned"}, state):
		return readiness.Finding{State: readiness.Stops, Subject: subject, Seen: fmt.Sprintf("subscription %s is %s", az.Subscription, state),
			Mend: "reactivate it, or give another --subscription"}
	case err == nil:
		return readiness.Fine(subject, "subscription %s at %s", az.Subscription, az.Endpoint())
	case azure.Code(err) == "SubscriptionNotFound" || status == http.StatusForbidden:
		return readiness.Finding{State: readiness.Stops, Subject: subject, Seen: err.Error(),
			Mend: fmt.Sprintf("check that %s is the right --subscription, and that this identity has a role in it", az.Subscription)}
	case azure.IsSignInError(err):
		return readiness.Finding{State: readiness.Stops, Subject: subject, Seen: err.Error(), Mend: MendSignIn}
	case status == 0:
		return readiness.Finding{State: readiness.Stops, Subject: subject, Seen: err.Error(), Mend: "check the network, and --cloud or --arm-endpoint"}
	}
	return readiness.Unknown(subject, err)
}

// CheckAzureRights compares the caller's permissions at a scope with the actions that a run takes there.
func CheckAzureRights(ctx context.Context, az *azure.Client, scope string, actions ...string) readiness.Finding {
	const subject = "rights in Azure"
	permissions, err := az.Permissions(ctx, scope)
	if err != nil {
		return readiness.Unknown(subject, err)
	}
	if missing := slices.DeleteFunc(slices.Clone(actions), permissions.Allow); len(missing) > 0 {
		return readiness.Finding{State: readiness.Stops, Subject: subject, Seen: "this identity may not " + strings.Join(missing, ", "),
			Mend: "give it the role Contributor on " + scope}
	}
	return readiness.Fine(subject, "enough on %s", scope)
}

// CheckManagedCluster examines a cluster that exists. changes says that the run will add pools
// or disks to it, and actions are what the target itself needs. The client is nil if it cannot be read.
func CheckManagedCluster(ctx context.Context, az *azure.Client, group, name string, changes bool, actions ...string) (*azure.Client, readiness.Report) {
	// The cluster comes first, since a role on it alone may not let the subscription be read.
	bound, err := az.Bind(ctx, group, name)
	if err != nil {
		report := readiness.Report{CheckSignIn(ctx, az)}
		if report.Ready() {
			report = append(report, readiness.Finding{State: readiness.Stops, Subject: "managed cluster", Seen: err.Error(),
				Mend: "check --resource-group and --cluster, and that this identity is at least Reader on the cluster"})
		}
		return nil, report
	}
	if changes {
		actions = append(actions, WritePool, DeletePool)
	}
	return bound, readiness.Report{
		readiness.Fine("sign-in", "cluster %s at %s", name, az.Endpoint()),
		CheckAzureRights(ctx, bound, bound.ClusterID(), append(actions, ReadCluster)...),
	}
}

// NodeGroupLocked says why scenarios may not write to a cluster's node resource group, or "" if they may.
// A cluster that cannot be read is not called locked: the arm reports that error.
func NodeGroupLocked(ctx context.Context, az *azure.Client, group, name string) string {
	named := *az
	named.ResourceGroup, named.Cluster = group, name
	cluster, _ := az.Do(ctx, http.MethodGet, named.ClusterID(), nil)
	if nested.Text(cluster, "properties", "nodeResourceGroupProfile", "restrictionLevel") == "ReadOnly" || nested.Text(cluster, "sku", "name") == "Automatic" {
		return fmt.Sprintf("cluster %s has node resource group lockdown, so only AKS may change its disks, machines and network", name)
	}
	return ""
}
