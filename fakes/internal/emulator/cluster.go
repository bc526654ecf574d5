package emulator

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/relapse/relapse/fakes/internal/doc"
	"github.com/relapse/relapse/fakes/internal/signin"
)

const clusterType = aksProvider + "/managedClusters"

type clusterState struct {
	// kubernetes is nil before the control plane is up, and without Config.StartCluster.
	kubernetes Cluster
	// api is set once apiServer has reached the cluster.
	api         coreclient.CoreV1Interface
	provisioned bool
	poolsMade   int
}

var clusterName = regexp.MustCompile(`^[a-zA-Z0-9]([-_a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$`)

func (s *Server) clusterKind() *kind {
	return &kind{
		name:  clusterType,
		model: func() any { return new(armcontainerservice.ManagedCluster) },
		put:   s.putCluster,
		patch: func(c *call) (reply, error) {
			if _, err := patchTags(c); err != nil {
				return reply{}, err
			}
			return s.begin(c, task{}).written(c, http.StatusOK), nil
		},
		actions: map[string]handler{
			"listclusteradmincredential":          s.credentials("clusterAdmin"),
			"listclusterusercredential":           s.credentials("clusterUser"),
			"listclustermonitoringusercredential": s.credentials("clusterMonitoringUser"),
			"abort":                               s.abort,
			"stop":                                s.stopCluster,
			"start":                               s.startCluster,
		},
		busy: func(c *call) error {
			if c.resource == nil || c.Method == http.MethodDelete {
				return nil // a deletion preempts
			}
			return cmp.Or(aksBusy(append(c.resource.list(poolType), c.resource)...), notStopped(c.resource))
		},
		etag:    aksETag,
		show:    showCluster,
		release: s.releaseCluster,
	}
}

func aksETag(r *resource) string { return r.derivedGUID(r.version) }

// aksID is an id as AKS spells it.
func aksID(r *resource) string {
	return strings.Replace(r.id, "/resourceGroups/", "/resourcegroups/", 1)
}

func aksBusy(resources ...*resource) error {
	for _, r := range resources {
		if r != nil && len(r.running) > 0 {
			return conflict("OperationNotAllowed",
				"Operation is not allowed because there's an in progress operation (operation ID: %s) on '%s'. Wait for it to finish, or abort it.",
				r.running[0].id, r.name)
		}
	}
	return nil
}

func showCluster(r *resource, view doc.Object) {
	view["id"], view["type"], view["eTag"] = aksID(r), aksProvider+"/ManagedClusters", aksETag(r)
	var profiles []doc.Object
	for _, pool := range r.list(poolType) {
		profile := pool.view().Object("properties")
		profile["name"] = pool.name
		profiles = append(profiles, profile)
	}
	view.Set("properties.agentPoolProfiles", profiles)

	// The identities and the address are named as AKS names them; the resources behind them do not exist.
	inNodeGroup := r.root().id + "/resourceGroups/" + r.body.Text("properties.nodeResourceGroup") + "/providers/"
	host := fmt.Sprintf("%s-%s", strings.ToLower(r.body.Text("properties.dnsPrefix")), r.guid[:8])
	view.Object("properties").Fill(doc.Object{
		"fqdn":            host + ".hcp." + r.region() + ".invalid",
		"azurePortalFQDN": host + ".portal.hcp." + r.region() + ".invalid",
		"resourceUID":     strings.ReplaceAll(r.guid, "-", "")[:24],
	})
	if strings.EqualFold(r.body.Text("identity.type"), "SystemAssigned") {
		view.Set("identity.principalId", r.derivedGUID("principal"))
		view.Set("identity.tenantId", signin.Tenant)
	}
	if r.cluster.provisioned && r.body.Has("identity") {
		view.Fill(doc.Object{"properties": doc.Object{"identityProfile": doc.Object{"kubeletidentity": doc.Object{
			"resourceId": inNodeGroup + "Microsoft.ManagedIdentity/userAssignedIdentities/" + r.name + "-agentpool",
			"clientId":   r.derivedGUID("kubelet"), "objectId": r.derivedGUID("kubelet object"),
		}}}})
	}
	if r.cluster.provisioned && r.body.Text("properties.networkProfile.outboundType") == "loadBalancer" {
		view.Set("properties.networkProfile.loadBalancerProfile.effectiveOutboundIPs",
			references([]string{inNodeGroup + networkProvider + "/publicIPAddresses/" + r.derivedGUID("outbound")}))
	}
}

func (s *Server) putCluster(c *call) (reply, error) {
	profiles := c.body.Objects("properties.agentPoolProfiles")
	if err := s.completeCluster(c); err != nil {
		return reply{}, err
	}
	pools, err := s.completeProfiles(c, profiles)
	if err != nil {
		return reply{}, err
	}
	var growths []growth
	for _, profile := range profiles {
		var old *resource
		if c.resource != nil {
			old = s.child(c.resource, poolType, profile.Text("name"))
		}
		growths = append(growths, growthOf(old, pools[profile.Text("name")]))
	}
	if err := s.checkMachines(c.parent.root(), c.body.Text("location"), growths...); err != nil {
		return reply{}, err
	}

	state := updating
	if c.resource == nil {
		state = creating
	} else if !doc.Equal(c.body.Get(clusterVersion), c.resource.body.Get(clusterVersion)) {
		state = "Upgrading"
	}
	status := s.store(c)
	cluster := c.resource
	if cluster.cluster == nil {
		cluster.cluster = &clusterState{}
	}
	for _, profile := range profiles {
		s.storePool(cluster, profile.Text("name"), pools[profile.Text("name")])
	}
	for _, pool := range cluster.list(poolType) {
		pool.state = state
	}
	return s.begin(c, task{
		state: state,
		work:  func(ctx context.Context) error { return s.reconcileCluster(ctx, cluster) },
		after: func(error) {
			for _, pool := range cluster.list(poolType) {
				if pool.state == state {
					pool.state = cluster.state
				}
			}
		},
	}).written(c, status), nil
}

// completeProfiles returns the pool bodies that a cluster PUT asks for, by name. Pools that it leaves out stay.
func (s *Server) completeProfiles(c *call, profiles []doc.Object) (map[string]doc.Object, error) {
	pools := map[string]doc.Object{}
	if c.resource != nil {
		for _, pool := range c.resource.list(poolType) {
			pools[pool.name] = pool.body
		}
	}
	for i, profile := range profiles {
		name := profile.Text("name")
		if slices.ContainsFunc(profiles[:i], func(earlier doc.Object) bool { return earlier.Text("name") == name }) {
			return nil, invalidParameter("agentPoolProfile.name", "The agent pool name '%s' is used twice.", name)
		}
		body := doc.Object{"properties": profile}.Clone()
		body.Delete("properties.name")
		var old *resource
		if c.resource != nil {
			if old = s.child(c.resource, poolType, name); old == nil {
				return nil, badRequest("BadRequest", "A new agent pool '%s' cannot be added by updating the managed cluster. Use the agent pool API.", name)
			}
			name = old.name
			profile["name"] = name
		} else if i == 0 {
			body.Fill(doc.Object{"properties": doc.Object{"mode": "System"}})
		}
		if err := s.completePool(c.body, old, name, body); err != nil {
			return nil, err
		}
		pools[name] = body
	}
	for _, body := range pools {
		if isSystem(body) {
			return pools, nil
		}
	}
	return nil, noSystemPool()
}

func (s *Server) completeCluster(c *call) error {
	if !clusterName.MatchString(c.name) {
		return invalidParameter("name", "The cluster name '%s' must be 1 to 63 letters, digits, hyphens or underscores, and start and end with a letter or digit.", c.name)
	}
	c.body.Delete("properties.agentPoolProfiles", "properties.powerState", "properties.fqdn", "properties.azurePortalFQDN",
		"properties.resourceUID", "properties.servicePrincipalProfile.secret", "properties.windowsProfile.adminPassword", clusterVersion)
	if c.body.Text("properties.nodeResourceGroup") == "" { // Terraform sends it empty
		c.body.Delete("properties.nodeResourceGroup")
	}
	tags := c.body.Get("tags")
	c.inherit("properties.addonProfiles")
	c.body.Set("tags", tags)

	properties := c.body.Object("properties")
	if err := s.settleVersion(c); err != nil {
		return err
	}
	properties.Fill(doc.Object{
		"dnsPrefix":         c.name,
		"nodeResourceGroup": fmt.Sprintf("MC_%s_%s_%s", c.parent.name, c.name, c.body.Text("location")),
	})
	fillCluster(c.body)
	nodeGroup := properties.Text("nodeResourceGroup")
	if c.resource == nil && (len(nodeGroup) > 80 || !groupName.MatchString(nodeGroup)) {
		return invalidParameter("nodeResourceGroup", "The node resource group name '%s' is not valid, or has more than 80 characters.", nodeGroup)
	}
	if c.resource == nil && s.child(c.parent.root(), groupType, nodeGroup) != nil {
		return invalidParameter("nodeResourceGroup", "The node resource group '%s' already exists.", nodeGroup)
	}
	if properties.Bool("disableLocalAccounts") && !properties.Bool("aadProfile.managed") {
		return badRequest("BadRequest", "Local accounts can be disabled only on a cluster with managed Entra ID integration.")
	}
	return unchanged(c.resource, c.body, "properties.nodeResourceGroup", "properties.dnsPrefix")
}

func fillCluster(body doc.Object) {
	on, off := doc.Object{"enabled": true}, doc.Object{"enabled": false}
	body.Fill(doc.Object{
		"sku": doc.Object{"name": "Base", "tier": "Free"},
		"properties": doc.Object{
			"powerState": doc.Object{"code": "Running"}, "enableRBAC": true, "supportPlan": "KubernetesOfficial", "maxAgentPools": 100,
			"servicePrincipalProfile":   doc.Object{"clientId": "msi"},
			"autoUpgradeProfile":        doc.Object{"nodeOSUpgradeChannel": "NodeImage"},
			"storageProfile":            doc.Object{"diskCSIDriver": on, "fileCSIDriver": on, "snapshotController": on},
			"metricsProfile":            doc.Object{"costAnalysis": off},
			"oidcIssuerProfile":         off,
			"securityProfile":           doc.Object{},
			"workloadAutoScalerProfile": doc.Object{},
			"networkProfile": doc.Object{
				"networkPolicy": "none", "loadBalancerSku": "standard", "outboundType": "loadBalancer",
				"serviceCidr": "10.0.0.0/16", "dnsServiceIP": "10.0.0.10", "ipFamilies": []string{"IPv4"},
			},
		},
	})
	network := body.Object("properties.networkProfile")
	if !network.Has("networkPlugin") {
		network.Fill(doc.Object{"networkPlugin": "azure", "networkPluginMode": "overlay"})
	}
	if network.Text("networkPlugin") == "azure" {
		network.Fill(doc.Object{"networkDataplane": "azure"})
	}
	if network.Text("networkPlugin") == "kubenet" || network.Text("networkPluginMode") == "overlay" {
		pods := cmp.Or(network.Text("podCidr"), "10.244.0.0/16")
		network.Fill(doc.Object{"podCidr": pods, "podCidrs": []string{pods}})
	}
	network.Fill(doc.Object{"serviceCidrs": []string{network.Text("serviceCidr")}})
	if network.Text("outboundType") == "loadBalancer" {
		network.Fill(doc.Object{"loadBalancerProfile": doc.Object{
			"managedOutboundIPs": doc.Object{"count": 1}, "backendPoolType": "nodeIPConfiguration",
		}})
	}
	if body.Bool("properties.aadProfile.managed") {
		body.Object("properties.aadProfile").Fill(doc.Object{"tenantID": signin.Tenant})
	}
}

func (s *Server) reconcileCluster(ctx context.Context, cluster *resource) error {
	if err := s.startKubernetes(ctx, cluster); err != nil {
		return err
	}
	cluster.cluster.provisioned = true
	var first error
	for _, pool := range cluster.list(poolType) {
		err := s.reconcilePool(ctx, pool)
		if first = cmp.Or(first, err); err == nil {
			pool.state = succeeded
		}
	}
	return first
}

func (s *Server) releaseCluster(ctx context.Context, cluster *resource) error {
	if group := s.nodeGroup(cluster); group != nil {
		if err := s.destroy(ctx, group); err != nil {
			return err
		}
	}
	return s.stopKubernetes(context.WithoutCancel(ctx), cluster)
}

// abort cancels the operation on a cluster or a pool.
func (s *Server) abort(c *call) (reply, error) {
	if len(c.resource.running) == 0 {
		return reply{}, conflict("OperationNotAllowed", "There is no operation on '%s' to abort.", c.name)
	}
	victim := c.resource.running[0]
	victim.cancel(conflict("OperationCanceled", "The operation was aborted."))
	return s.begin(c, task{work: func(context.Context) error { s.await(victim); return nil }}).accepted(c), nil
}
