package azure

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/relapse/relapse/internal/text/glob"
)

// SubscriptionID is the ARM id of the client's subscription.
func (c *Client) SubscriptionID() string { return "/subscriptions/" + c.Subscription }

// Permissions is what the caller's roles allow at one scope. Deny assignments and locks do not show in it.
type Permissions []struct{ Actions, NotActions []string }

// Permissions reads the caller's at a subscription, a resource group or a resource.
func (c *Client) Permissions(ctx context.Context, scope string) (Permissions, error) {
	return listAs[struct{ Actions, NotActions []string }](ctx, c, scope+"/providers/Microsoft.Authorization/permissions?api-version=2022-04-01")
}

// Allow reports whether some role has the action, and does not itself take it away.
func (p Permissions) Allow(action string) bool {
	matches := func(pattern string) bool {
		return glob.Match(glob.Only("*", strings.ToLower(pattern)), strings.ToLower(action))
	}
	for _, role := range p {
		if slices.ContainsFunc(role.Actions, matches) && !slices.ContainsFunc(role.NotActions, matches) {
			return true
		}
	}
	return false
}

// Registration returns a resource provider's state in the subscription, such as Registered.
func (c *Client) Registration(ctx context.Context, provider string) (string, error) {
	var found struct{ RegistrationState string }
	err := c.Read(ctx, c.SubscriptionID()+"/providers/"+provider+"?api-version=2025-04-01", &found)
	return found.RegistrationState, err
}

// Versions is the Kubernetes that AKS will create in a region without long-term support.
type Versions struct {
	// Minors, such as 1.35, are in ascending order, and Patches are all of theirs.
	Minors, Patches []string
	Default         string
}

// Versions reads what a region offers.
func (c *Client) Versions(ctx context.Context, region string) (offered Versions, err error) {
	var list armcontainerservice.KubernetesVersionListResult
	if err := c.Read(ctx, c.SubscriptionID()+"/providers/Microsoft.ContainerService/locations/"+url.PathEscape(region)+"/kubernetesVersions", &list); err != nil {
		return offered, err
	}
	official := func(plan *armcontainerservice.KubernetesSupportPlan) bool {
		return ptr.Deref(plan, "") == armcontainerservice.KubernetesSupportPlanKubernetesOfficial
	}
	for _, minor := range list.Values {
		if minor == nil || minor.Capabilities != nil && !slices.ContainsFunc(minor.Capabilities.SupportPlan, official) {
			continue
		}
		name := ptr.Deref(minor.Version, "")
		offered.Minors = append(offered.Minors, name)
		for patch := range minor.PatchVersions {
			offered.Patches = append(offered.Patches, patch)
		}
		if ptr.Deref(minor.IsDefault, false) {
			offered.Default = name
		}
	}
	slices.SortFunc(offered.Minors, compareVersions)
	slices.SortFunc(offered.Patches, compareVersions)
	return offered, nil
}

func compareVersions(a, b string) int {
	if parsed, err := version.ParseGeneric(a); err == nil {
		if order, err := parsed.Compare(b); err == nil {
			return order
		}
	}
	return strings.Compare(a, b)
}

// Size is a VM size as one region offers it to the subscription.
type Size struct {
	Name string
	// Family is the name of its quota.
	Family string
	VCPUs  int
	// Closed is Azure's reason for refusing the size in the whole region, or "".
	Closed string
}

// Sizes reads the VM sizes of a region.
func (c *Client) Sizes(ctx context.Context, region string) (sizes []Size, err error) {
	query := url.Values{"api-version": {"2021-07-01"}, "$filter": {fmt.Sprintf("location eq '%s'", region)}}
	skus, err := listAs[armcompute.ResourceSKU](ctx, c, c.SubscriptionID()+"/providers/Microsoft.Compute/skus?"+strings.ReplaceAll(query.Encode(), "+", "%20"))
	for _, sku := range skus {
		if ptr.Deref(sku.ResourceType, "") != "virtualMachines" {
			continue
		}
		size := Size{Name: ptr.Deref(sku.Name, ""), Family: ptr.Deref(sku.Family, "")}
		for _, capability := range sku.Capabilities {
			if capability != nil && ptr.Deref(capability.Name, "") == "vCPUs" {
				size.VCPUs, _ = strconv.Atoi(ptr.Deref(capability.Value, ""))
			}
		}
		for _, restriction := range sku.Restrictions {
			// A restriction on zones leaves a pool without zones free.
			if restriction != nil && ptr.Deref(restriction.Type, "") == armcompute.ResourceSKURestrictionsTypeLocation {
				size.Closed = string(ptr.Deref(restriction.ReasonCode, "restricted"))
			}
		}
		sizes = append(sizes, size)
	}
	return sizes, err
}

// RegionalCores is the quota that all regular machines of a region count against.
const RegionalCores = "cores"

// FreeQuota reads what is left of each of a region's compute quotas, by its name in lowercase.
func (c *Client) FreeQuota(ctx context.Context, region string) (map[string]int, error) {
	usages, err := listAs[struct {
		Name                struct{ Value string }
		CurrentValue, Limit int
	}](ctx, c, c.SubscriptionID()+"/providers/Microsoft.Compute/locations/"+url.PathEscape(region)+"/usages")
	free := map[string]int{}
	for _, usage := range usages {
		free[strings.ToLower(usage.Name.Value)] = max(usage.Limit-usage.CurrentValue, 0)
	}
	return free, err
}
