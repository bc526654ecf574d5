// Package azure reaches ARM through the Azure SDK. Only the endpoint and the
// credential differ between the emulator and Azure.
package azure

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/relapse/relapse/internal/text/nested"
)

// Client is what any SDK client needs, and the managed cluster that it is about.
type Client struct {
	Credential azcore.TokenCredential
	Options    *arm.ClientOptions

	Subscription      string
	ResourceGroup     string
	Cluster           string
	NodeResourceGroup string
	Region            string

	// Simulated is true for every endpoint but those of Azure's own clouds.
	Simulated bool
}

// PollEvery is how often it is fair to read a resource that is being watched.
func (c *Client) PollEvery() time.Duration {
	if c.Simulated {
		return 200 * time.Millisecond
	}
	return 10 * time.Second
}

// Endpoint is ARM's URL, without a final slash.
func (c *Client) Endpoint() string {
	return strings.TrimRight(c.Options.Cloud.Services[cloud.ResourceManager].Endpoint, "/")
}

// GroupID is the id of a resource group in the client's subscription.
func (c *Client) GroupID(group string) string {
	return "/subscriptions/" + c.Subscription + "/resourceGroups/" + group
}

// ClusterID is the id of the managed cluster.
func (c *Client) ClusterID() string {
	return c.GroupID(c.ResourceGroup) + "/providers/Microsoft.ContainerService/managedClusters/" + c.Cluster
}

// Bind returns a copy of c that is about a managed cluster, which it reads
// for its node resource group and region.
func (c *Client) Bind(ctx context.Context, group, cluster string) (*Client, error) {
	bound := *c
	bound.ResourceGroup, bound.Cluster = group, cluster
	found, err := bound.Do(ctx, http.MethodGet, bound.ClusterID(), nil)
	if err != nil {
		return nil, fmt.Errorf("read cluster %s in resource group %s: %w", cluster, group, err)
	}
	bound.Region = nested.Text(found, "location")
	bound.NodeResourceGroup = nested.Text(found, "properties", "nodeResourceGroup")
	if bound.NodeResourceGroup == "" {
		return nil, fmt.Errorf("cluster %s has no node resource group yet", cluster)
	}
	return &bound, nil
}

// With returns a copy of c whose calls pass through p: once a call, before
// any retry and before the token is added.
func (c *Client) With(p policy.Policy) *Client {
	wrapped := c.clone()
	wrapped.Options.PerCallPolicies = append(slices.Clip(wrapped.Options.PerCallPolicies), p)
	return wrapped
}

// Observed returns a copy of c that reports each try of each call. The status
// is 0 where no answer came.
func (c *Client) Observed(report func(method, path string, status int)) *Client {
	wrapped := c.clone()
	wrapped.Options.PerRetryPolicies = append(slices.Clip(wrapped.Options.PerRetryPolicies), observer(report))
	return wrapped
}

// CloseIdle drops the connections that a client with a CA of its own keeps open.
func (c *Client) CloseIdle() {
	if transport, ok := c.Options.Transport.(*http.Client); ok {
		transport.CloseIdleConnections()
	}
}

func (c *Client) clone() *Client {
	copied, options := *c, *c.Options
	copied.Options = &options
	return &copied
}

type observer func(method, path string, status int)

func (report observer) Do(req *policy.Request) (*http.Response, error) {
	resp, err := req.Next()
	status := 0
	if resp != nil {
		status = resp.StatusCode
	}
	report(req.Raw().Method, req.Raw().URL.Path, status)
	return resp, err
}
