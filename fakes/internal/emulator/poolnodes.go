package emulator

import (
	"context"
	"maps"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	"github.com/relapse/relapse/fakes/internal/doc"
)

// reconcilePool makes a pool's scale set and nodes what its body asks for.
func (s *Server) reconcilePool(ctx context.Context, pool *resource) error {
	if isVirtualMachines(pool.body.Object("properties")) {
		return nil // it is stored, and has no machines
	}
	set, err := s.ensureScaleSet(pool, pool.body.Int("properties.count") > len(poolInstances(pool)))
	if err != nil {
		return err
	}
	before, now := pool.pool.applied, definitionOf(pool.body)
	if !s.quirks.updateSkipsLiveNodes() && !doc.Equal(before, now) {
		err = s.relabel(ctx, pool, before, now)
	}
	declare(pool, now)
	if err != nil {
		return err
	}
	pool.pool.applied = now
	if err := s.upgrade(ctx, pool); err != nil {
		return err
	}
	count := pool.body.Int("properties.count")
	if pool.body.Text("properties.scaleDownMode") == "Deallocate" {
		return s.resizeByDeallocation(ctx, pool, count)
	}
	return s.resize(ctx, set, count)
}

// resizeByDeallocation keeps the machines that a scale-down stops, and starts them before it adds any.
func (s *Server) resizeByDeallocation(ctx context.Context, pool *resource, count int) error {
	running := runningInstances(pool)
	if len(running) >= count {
		return s.deallocate(ctx, running[count:])
	}
	waking := slices.DeleteFunc(poolInstances(pool), func(r *resource) bool { return r.instance.power != deallocated })
	waking = waking[:min(len(waking), count-len(running))]
	for _, instance := range waking {
		instance.instance.power = "running"
	}
	if err := s.boot(ctx, waking); err != nil {
		return err
	}
	_, err := s.grow(ctx, pool.pool.scaleSet, count-len(running)-len(waking))
	return err
}

// keepFloor replaces the machines that an autoscaled pool has lost below its minCount.
func (s *Server) keepFloor(ctx context.Context, set *resource) error {
	pool := set.scaleSet.pool
	if pool == nil || !pool.body.Bool("properties.enableAutoScaling") || beingDeleted(set) != nil || beingDeleted(pool) != nil || stopped(pool.parent) {
		return nil
	}
	_, err := s.grow(ctx, set, pool.body.Int("properties.minCount")-len(set.children))
	return err
}

func runningInstances(pool *resource) []*resource {
	return slices.DeleteFunc(poolInstances(pool), func(r *resource) bool { return r.instance.power == deallocated })
}

func poolInstances(pool *resource) []*resource {
	if pool.pool.scaleSet == nil {
		return nil
	}
	return pool.pool.scaleSet.list(instanceType)
}

func (s *Server) ensureScaleSet(pool *resource, scalingUp bool) (*resource, error) {
	cluster, p := pool.parent, pool.body.Object("properties")
	group, err := s.ensureNodeGroup(cluster)
	if err != nil {
		return nil, err
	}
	subnet := p.Text("vnetSubnetID")
	for _, other := range cluster.children { // a cluster in the user's own network stays in it
		if subnet == "" {
			subnet = other.body.Text("properties.vnetSubnetID")
		}
	}
	if subnet == "" {
		if subnet, err = s.ensureNetwork(cluster, group, scalingUp && s.quirks.scaleUpRegeneratesNetwork()); err != nil {
			return nil, err
		}
	}

	set := pool.pool.scaleSet
	if set == nil || set.gone {
		name := "aks-" + pool.name + "-" + pool.pool.suffix + "-vmss"
		if s.child(group, scaleSetType, name) != nil {
			return nil, conflict("Conflict", "The scale set '%s' exists, and does not belong to the pool.", name)
		}
		set = s.create(group, scaleSetType, name, poolScaleSet(pool, name, subnet))
		set.scaleSet = &scaleSetState{pool: pool}
		pool.pool.scaleSet = set
	}
	tags := cluster.body.TextMap("tags")
	maps.Copy(tags, p.TextMap("tags"))
	tags["aks-managed-poolName"] = pool.name
	tags["aks-managed-orchestrator"] = "Kubernetes:" + pool.body.Text(poolVersion)
	tags["aks-managed-resourceNameSuffix"] = s.suffix(cluster.name)
	set.set("tags", tags)
	return set, beingDeleted(set)
}

// aksGalleries holds the node images. Its subscription stands for one of Microsoft's.
const aksGalleries = "/subscriptions/ffffffff-ffff-ffff-ffff-ffffffffffff/resourceGroups/AKS/providers/Microsoft.Compute/galleries/"

func poolScaleSet(pool *resource, name, subnet string) doc.Object {
	p := pool.body.Object("properties")
	body := doc.Object{
		"location": pool.region(), "zones": p.Get("availabilityZones"),
		"sku": doc.Object{"name": p.Text("vmSize"), "capacity": 0},
		"properties": doc.Object{
			"overprovision": false, "singlePlacementGroup": false, "platformFaultDomainCount": 1,
			"virtualMachineProfile": doc.Object{
				"priority": p.Get("scaleSetPriority"), "evictionPolicy": p.Get("scaleSetEvictionPolicy"),
				"osProfile": doc.Object{"computerNamePrefix": name, "adminUsername": "azureuser"},
				"storageProfile": doc.Object{"osDisk": doc.Object{
					"osType": p.Text("osType"), "diskSizeGB": p.Int("osDiskSizeGB"), "caching": "ReadOnly",
				}, "imageReference": doc.Object{"id": aksGalleries + "AKS" + p.Text("osSKU") + "/images/node/versions/1.0.0"}},
				"networkProfile": doc.Object{"networkInterfaceConfigurations": []doc.Object{{
					"name": name,
					"properties": doc.Object{"primary": true, "enableIPForwarding": true, "ipConfigurations": []doc.Object{{
						"name": "ipconfig1", "properties": doc.Object{"primary": true, "subnet": doc.Object{"id": subnet}},
					}}},
				}}},
			},
		},
	}.Clone()
	fillScaleSet(name, body)
	return body
}

func (s *Server) deleteMachines(c *call) (reply, error) {
	if err := c.mayWrite(); err != nil {
		return reply{}, err
	}
	if err := c.decode(new(armcontainerservice.AgentPoolDeleteMachinesParameter)); err != nil {
		return reply{}, err
	}
	instances := poolInstances(c.resource)
	byName := map[string]*resource{}
	for _, instance := range instances {
		byName[nodeName(instance)] = instance
	}
	var chosen []*resource
	for _, name := range slices.Compact(slices.Sorted(slices.Values(c.body.Texts("machineNames")))) {
		if byName[name] == nil {
			return reply{}, invalidParameter("machineNames", "Cannot find machine '%s' in agent pool '%s'.", name, c.name)
		}
		chosen = append(chosen, byName[name])
	}
	switch {
	case len(chosen) == 0:
		return reply{}, invalidParameter("machineNames", "At least one machine name is required.")
	case len(chosen) == len(instances) && isSystem(c.resource.body):
		return reply{}, invalidParameter("machineNames", "A system pool must keep at least one machine.")
	}
	return s.beginOnPool(c, "DeletingMachines", func(ctx context.Context, _ *resource) error {
		return s.removeInstances(ctx, chosen)
	}).accepted(c), nil
}

func (s *Server) listMachines(c *call) (reply, error) {
	if len(c.tail) > 1 {
		return reply{}, c.notImplemented()
	}
	return s.page(c, poolInstances(c.resource), func(instance *resource) doc.Object {
		return doc.Object{
			"id": aksID(c.resource) + "/machines/" + nodeName(instance), "name": nodeName(instance), "type": poolType + "/machines",
			"zones": instance.body.Get("zones"), "properties": doc.Object{"resourceId": instance.id},
		}.Clone()
	})
}
