package emulator

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	"github.com/relapse/relapse/fakes/internal/doc"
)

const poolType = clusterType + "/agentPools"

type poolState struct {
	suffix   string
	scaleSet *resource
	// original is the pool's labels and taints at creation, and applied those of its last operation.
	original, applied definition
}

var poolName = regexp.MustCompile(`^[a-z][a-z0-9]{0,11}$`)

func (s *Server) poolKind() *kind {
	return &kind{
		name:  poolType,
		model: func() any { return new(armcontainerservice.AgentPool) },
		put:   s.putPool,
		actions: map[string]handler{
			"deletemachines":          s.deleteMachines,
			"upgradenodeimageversion": s.upgradeNodeImage,
			"abort":                   s.abort,
		},
		reads: map[string]handler{"machines": s.listMachines},
		busy: func(c *call) error {
			if c.Method == http.MethodDelete {
				return cmp.Or(aksBusy(c.parent), notStopped(c.parent)) // a deletion preempts the pool's own operation
			}
			return cmp.Or(aksBusy(c.parent, c.resource), notStopped(c.parent))
		},
		etag: aksETag,
		show: func(r *resource, view doc.Object) {
			view["id"] = aksID(r)
			view.Set("properties.eTag", aksETag(r))
		},
		needed: needsSystemPool,
		release: func(ctx context.Context, pool *resource) error {
			if set := pool.pool.scaleSet; set != nil {
				if err := s.destroy(ctx, set); err != nil {
					return err
				}
			}
			declare(pool, definition{})
			pool.state = deleting
			pool.parent.version++
			reflectPools(pool.parent)
			return nil
		},
	}
}

func isSystem(body doc.Object) bool { return strings.EqualFold(body.Text("properties.mode"), "System") }

func noSystemPool() error {
	return badRequest("MustDefineAtLeastOneSystemPool", "There has to be at least one system agent pool.")
}

// needsSystemPool refuses to do without the last system pool.
func needsSystemPool(pool *resource) error {
	for _, other := range pool.parent.list(poolType) {
		if other != pool && other.doomed == 0 && isSystem(other.body) {
			return nil
		}
	}
	return noSystemPool()
}

func (s *Server) putPool(c *call) (reply, error) {
	if !c.parent.cluster.provisioned {
		return reply{}, conflict("OperationNotAllowed", "The creation of cluster '%s' did not finish. Send it again first.", c.parent.name)
	}
	if c.resource == nil && len(c.parent.children) >= c.parent.body.Int("properties.maxAgentPools") {
		return reply{}, badRequest("MaxAgentPoolCountReached", "Cluster '%s' already has %d agent pools.", c.parent.name, len(c.parent.children))
	}
	if err := s.completePool(c.parent.body, c.resource, c.name, c.body); err != nil {
		return reply{}, err
	}
	if err := s.checkMachines(c.parent.root(), c.parent.region(), growthOf(c.resource, c.body)); err != nil {
		return reply{}, err
	}
	status, state := http.StatusCreated, creating
	if old := c.resource; old != nil {
		if isSystem(old.body) && !isSystem(c.body) {
			if err := needsSystemPool(old); err != nil {
				return reply{}, err
			}
		}
		status, state = http.StatusOK, updating
		if old.body.Text(poolVersion) != c.body.Text(poolVersion) {
			state = "Upgrading"
		} else if old.body.Int("properties.count") != c.body.Int("properties.count") {
			state = "Scaling"
		}
	}
	c.resource = s.storePool(c.parent, c.name, c.body)
	return s.beginOnPool(c, state, s.reconcilePool).written(c, status), nil
}

func (s *Server) storePool(cluster *resource, name string, body doc.Object) *resource {
	pool := s.child(cluster, poolType, name)
	if pool == nil {
		pool = s.create(cluster, poolType, name, body)
		cluster.cluster.poolsMade++
		pool.pool = &poolState{
			suffix:   s.suffix(cluster.name, name, cluster.cluster.poolsMade),
			original: definitionOf(body), applied: definitionOf(body),
		}
		cluster.version++
	} else if pool.replace(body) {
		cluster.version++
	}
	return pool
}

func (s *Server) beginOnPool(c *call, state string, work func(context.Context, *resource) error) *operation {
	pool := c.resource
	return s.begin(c, task{
		state: state,
		work:  func(ctx context.Context) error { return work(ctx, pool) },
		after: func(error) { reflectPools(pool.parent) },
	})
}

// reflectPools makes a cluster Failed for as long as one of its pools is.
func reflectPools(cluster *resource) {
	if len(cluster.running) > 0 {
		return
	}
	cluster.state = succeeded
	if slices.ContainsFunc(cluster.children, func(pool *resource) bool { return pool.state == failed }) {
		cluster.state = failed
	}
}

// completePool fills in and vets a pool's body. What it leaves out stays as it
// was, so labels and taints are cleared by sending them empty.
func (s *Server) completePool(cluster doc.Object, old *resource, name string, body doc.Object) error {
	body.Delete("properties.provisioningState", "properties.eTag", "properties.nodeImageVersion", poolVersion)
	p := body.Object("properties")
	if len(p.Texts("availabilityZones")) == 0 {
		p.Delete("availabilityZones")
	}
	for _, field := range []string{"vmSize", "orchestratorVersion", "vnetSubnetID"} { // az sends these empty
		if p.Text(field) == "" {
			p.Delete(field)
		}
	}
	for _, field := range []string{"osDiskSizeGB", "maxPods"} { // 0 asks for the default
		if p.Int(field) == 0 {
			p.Delete(field)
		}
	}
	if old != nil {
		inherit(body, old.body, "properties.nodeLabels", "properties.tags")
		p.Fill(doc.Object{"enableAutoScaling": false})
	}
	fillPool(cluster, p)
	s.addPlatformLabels(p, old == nil)

	full, err := fullVersion(p.Text("orchestratorVersion"), body.Text(poolVersion), cluster.Text(clusterVersion))
	if err != nil {
		return err
	}
	body.Set(poolVersion, full)
	if newer(full, cluster.Text(clusterVersion)) {
		return badRequest("NodePoolMcVersionIncompatible", "Node pool version %s is newer than control plane version %s.", full, cluster.Text(clusterVersion))
	}
	if subnet := p.Text("vnetSubnetID"); subnet != "" && s.find(subnetType, subnet) == nil {
		return invalidParameter("agentPoolProfile.vnetSubnetID", "The subnet '%s' was not found.", subnet)
	}
	if old == nil && (!poolName.MatchString(name) || (p.Text("osType") == "Windows" && len(name) > 6)) {
		return invalidParameter("agentPoolProfile.name",
			"The agent pool name '%s' must be lowercase letters and digits, start with a letter, and have at most 12 characters (6 on Windows).", name)
	}
	return cmp.Or(checkPool(body), checkDefinition(p), checkUpgradeSettings(p), checkTags(p), unchanged(old, body,
		"properties.type", "properties.vmSize", "properties.availabilityZones", "properties.osType", "properties.maxPods", "properties.vnetSubnetID"))
}

func fillPool(cluster, p doc.Object) {
	maxPods := 250
	if network := cluster.Object("properties.networkProfile"); network.Text("networkPlugin") == "kubenet" {
		maxPods = 110
	} else if network.Text("networkPlugin") == "azure" && !network.Has("networkPluginMode") {
		maxPods = 30
	}
	if p.Text("osType") == "Windows" {
		p.Fill(doc.Object{"osSKU": "Windows2022", "nodeImageVersion": "AKSWindows-2022-containerd-20348.3207.0"})
	}
	if p.Bool("enableAutoScaling") {
		p.Set("count", max(p.Int("count"), p.Int("minCount")))
	}
	p.Fill(doc.Object{
		"count": 1, "vmSize": "Standard_D2s_v3", "mode": "User", "type": "VirtualMachineScaleSets", "maxPods": maxPods,
		"osType": "Linux", "osSKU": "Ubuntu", "osDiskSizeGB": 128, "osDiskType": "Managed", "kubeletDiskType": "OS",
		"scaleDownMode": "Delete", "enableNodePublicIP": false, "enableFIPS": false,
		"orchestratorVersion": cluster.Text("properties.kubernetesVersion"),
		"nodeImageVersion":    "AKSUbuntu-2204gen2containerd-202502.09.0",
		"powerState":          doc.Object{"code": "Running"},
		"upgradeSettings":     doc.Object{"maxSurge": "10%"},
		"securityProfile":     doc.Object{"enableVTPM": false, "enableSecureBoot": false},
	})
	if isVirtualMachines(p) {
		p.Delete("count") // its size is in virtualMachinesProfile
	}
}

func isVirtualMachines(p doc.Object) bool { return p.Text("type") == "VirtualMachines" }

func checkPool(body doc.Object) error {
	p := body.Object("properties")
	least, count := 0, p.Int("count")
	if isSystem(body) && !isVirtualMachines(p) {
		least = 1
	}
	switch {
	case !isSystem(body) && !strings.EqualFold(p.Text("mode"), "User"):
		return invalidParameter("agentPoolProfile.mode", "The mode '%s' is neither System nor User.", p.Text("mode"))
	case count < least || count > 1000:
		return invalidParameter("agentPoolProfile.count", "The count of a %s pool must be from %d to 1000, and is %d.", p.Text("mode"), least, count)
	case p.Bool("enableAutoScaling") && (!p.Has("minCount") || !p.Has("maxCount") || p.Int("minCount") > p.Int("maxCount")):
		return invalidParameter("agentPoolProfile.minCount", "Autoscaling needs a minCount, and a maxCount that is no smaller.")
	case p.Text("type") != "VirtualMachineScaleSets" && !isVirtualMachines(p):
		return notImplemented("agent pools of type %s", p.Text("type"))
	case p.Text("powerState.code") != "Running":
		return notImplemented("stopping an agent pool")
	case p.Text("scaleDownMode") != "Delete" && p.Text("scaleDownMode") != "Deallocate":
		return notImplemented("the scale-down mode %s", p.Text("scaleDownMode"))
	}
	return nil
}
