package azure

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	corev1 "k8s.io/api/core/v1"
)

// CreateGroup makes a resource group.
func (c *Client) CreateGroup(ctx context.Context, name, region string) error {
	if _, err := c.Do(ctx, http.MethodPut, c.GroupID(name), map[string]any{"location": region}); err != nil {
		return fmt.Errorf("create resource group %s: %w", name, err)
	}
	return nil
}

// NewCluster is a managed cluster with one system pool.
type NewCluster struct {
	Group, Name, Region string
	// Version may be left to AKS.
	Version      string
	Pool, VMSize string
	Nodes        int32
}

// CreateCluster makes a cluster in a group that exists, and waits for it.
func (c *Client) CreateCluster(ctx context.Context, n NewCluster) error {
	clusters, err := armcontainerservice.NewManagedClustersClient(c.Subscription, c.Credential, c.Options)
	if err != nil {
		return err
	}
	properties := &armcontainerservice.ManagedClusterProperties{
		DNSPrefix: &n.Group,
		AgentPoolProfiles: []*armcontainerservice.ManagedClusterAgentPoolProfile{{
			Name:   &n.Pool,
			Mode:   new(armcontainerservice.AgentPoolModeSystem),
			Type:   new(armcontainerservice.AgentPoolTypeVirtualMachineScaleSets),
			Count:  &n.Nodes,
			VMSize: &n.VMSize,
		}},
	}
	if n.Version != "" {
		properties.KubernetesVersion = new(strings.TrimPrefix(n.Version, "v"))
	}
	poller, err := clusters.BeginCreateOrUpdate(ctx, n.Group, n.Name, armcontainerservice.ManagedCluster{
		Location:   &n.Region,
		Identity:   &armcontainerservice.ManagedClusterIdentity{Type: new(armcontainerservice.ResourceIdentityTypeSystemAssigned)},
		Properties: properties,
	}, nil)
	if err != nil {
		return Explain(err)
	}
	_, err = Wait(ctx, c, poller)
	return err
}

// SameCluster fails unless one of the nodes of a kubeconfig's context is a machine
// of the client's cluster. With variables left over from another, a remedy would
// read one cluster and change the machines of the other.
func (c *Client) SameCluster(contextName string, nodes []corev1.Node) error {
	group := strings.ToLower(c.GroupID(c.NodeResourceGroup)) + "/"
	if slices.ContainsFunc(nodes, func(n corev1.Node) bool { return strings.Contains(strings.ToLower(n.Spec.ProviderID), group) }) {
		return nil
	}
	return fmt.Errorf("context %s is not the AKS cluster %s: it has no node in %s; correct --cluster, or unset RELAPSE_CLUSTER and RELAPSE_RESOURCE_GROUP to leave Azure out",
		contextName, c.Cluster, c.GroupID(c.NodeResourceGroup))
}
