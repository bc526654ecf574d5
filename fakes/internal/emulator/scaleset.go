package emulator

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/relapse/relapse/fakes/internal/doc"
)

const (
	scaleSetType = computeProvider + "/virtualMachineScaleSets"
	vmProfile    = "properties.virtualMachineProfile"
)

type scaleSetState struct {
	// pool is nil for a scale set that stands alone.
	pool *resource
	// next is the next instance id. None is used twice.
	next int
}

func (s *Server) scaleSetKind() *kind {
	k := &kind{
		name:    scaleSetType,
		model:   func() any { return new(armcompute.VirtualMachineScaleSet) },
		put:     s.withOwnImage(s.putScaleSet),
		patch:   s.withOwnImage(asPut(s.putScaleSet)),
		actions: s.instanceActions(),
		reads:   map[string]handler{"networkinterfaces": s.listInstanceInterfaces},
		etag:    computeETag,
		show:    func(r *resource, view doc.Object) { view.Set("properties.uniqueId", r.guid) },
		release: func(ctx context.Context, set *resource) error { return s.removeInstances(ctx, set.list(instanceType)) },
	}
	k.actions["delete"] = s.onInstances(s.removeInstances, true)
	k.actions["manualupgrade"] = s.onInstances(func(_ context.Context, instances []*resource) error {
		for _, instance := range instances {
			applyModel(instance)
		}
		return nil
	}, true)
	return k
}

func computeETag(r *resource) string { return strconv.Quote(strconv.Itoa(r.version)) }

// withOwnImage looks at the image in the body as it was sent, before it inherits one.
func (s *Server) withOwnImage(next handler) handler {
	return func(c *call) (reply, error) {
		if err := s.checkImageReference(c, vmProfile); err != nil {
			return reply{}, err
		}
		return next(c)
	}
}

func (s *Server) putScaleSet(c *call) (reply, error) {
	c.body.Delete("properties.uniqueId", vmProfile+".osProfile.adminPassword", vmProfile+".osProfile.customData")
	c.keep("properties.timeCreated", vmProfile+".timeCreated")
	c.inherit("tags")
	capacity := c.body.Int("sku.capacity")
	switch {
	case strings.EqualFold(c.body.Text("properties.orchestrationMode"), "Flexible"):
		return reply{}, notImplemented("scale sets with flexible orchestration")
	case c.body.Text("sku.name") == "":
		return reply{}, invalidParameter("sku.name", "Required parameter 'sku.name' is missing (null).")
	case !c.body.Has(vmProfile):
		return reply{}, invalidParameter("virtualMachineProfile", "Required parameter 'virtualMachineProfile' is missing (null).")
	case capacity < 0 || capacity > 1000:
		return reply{}, invalidParameter("sku.capacity", "The capacity must be from 0 to 1000, and is %d.", capacity)
	}
	for _, nic := range c.body.Objects(vmProfile + ".networkProfile.networkInterfaceConfigurations") {
		for _, ip := range nic.Objects("properties.ipConfigurations") {
			if err := s.checkReference(subnetType, ip, "properties.subnet"); err != nil {
				return reply{}, err
			}
		}
	}
	fillScaleSet(c.name, c.body)

	state := creating
	if c.resource != nil {
		state = updating
	}
	status := s.store(c)
	set := c.resource
	if set.scaleSet == nil {
		set.scaleSet = &scaleSetState{}
	}
	return s.begin(c, task{state: state, work: func(ctx context.Context) error {
		if set.body.Text("properties.upgradePolicy.mode") != "Manual" {
			for _, instance := range set.children {
				applyModel(instance)
			}
		}
		defer countPool(set)
		return s.resize(ctx, set, set.body.Int("sku.capacity"))
	}}).written(c, status), nil
}

func fillScaleSet(name string, body doc.Object) {
	now := timestamp(time.Now())
	profile := body.Object(vmProfile)
	system, size, configuration := "Linux", 30, doc.Object{"linuxConfiguration": doc.Object{"disablePasswordAuthentication": false, "provisionVMAgent": true}}
	if profile.Text("storageProfile.osDisk.osType") == "Windows" || profile.Has("osProfile.windowsConfiguration") ||
		strings.Contains(strings.ToLower(profile.Text("storageProfile.imageReference.publisher")), "windows") {
		system, size, configuration = "Windows", 127, doc.Object{"windowsConfiguration": doc.Object{"provisionVMAgent": true, "enableAutomaticUpdates": true}}
	}
	profile.Fill(doc.Object{"osProfile": configuration})
	body.Fill(doc.Object{
		"sku": doc.Object{"tier": "Standard", "capacity": 0},
		"properties": doc.Object{
			"singlePlacementGroup": true, "orchestrationMode": "Uniform", "overprovision": true, "platformFaultDomainCount": 5,
			"doNotRunExtensionsOnOverprovisionedVMs": false, "timeCreated": now, "upgradePolicy": doc.Object{"mode": "Manual"},
			"virtualMachineProfile": doc.Object{
				"timeCreated": now,
				"osProfile": doc.Object{
					"computerNamePrefix": name, "secrets": []any{}, "allowExtensionOperations": true, "requireGuestProvisionSignal": true,
				},
				"storageProfile": doc.Object{"osDisk": doc.Object{
					"osType": system, "createOption": "FromImage", "caching": "None", "diskSizeGB": size,
					"managedDisk": doc.Object{"storageAccountType": storageTier(body.Text("sku.name"))},
				}},
			},
		},
	})
	if policy := body.Object("properties.upgradePolicy.automaticOSUpgradePolicy"); policy != nil {
		policy.Fill(doc.Object{"enableAutomaticOSUpgrade": false, "useRollingUpgradePolicy": false, "disableAutomaticRollback": false})
	}
	for _, nic := range profile.Objects("networkProfile.networkInterfaceConfigurations") {
		nic.Fill(doc.Object{"properties": doc.Object{
			"enableAcceleratedNetworking": false, "disableTcpStateTracking": false, "enableIPForwarding": false,
			"dnsSettings": doc.Object{"dnsServers": []any{}},
		}})
		for _, ip := range nic.Objects("properties.ipConfigurations") {
			ip.Fill(doc.Object{"properties": doc.Object{"privateIPAddressVersion": "IPv4"}})
		}
	}
}

// resize adds instances, or removes the newest.
func (s *Server) resize(ctx context.Context, set *resource, capacity int) error {
	instances := slices.DeleteFunc(set.list(instanceType), func(r *resource) bool { return r.doomed > 0 })
	set.set("sku.capacity", capacity)
	if len(instances) > capacity {
		return s.removeInstances(ctx, instances[capacity:])
	}
	_, err := s.grow(ctx, set, capacity-len(instances))
	return err
}

// grow adds instances and boots them. It does nothing for a count below 1.
func (s *Server) grow(ctx context.Context, set *resource, count int) (added []*resource, err error) {
	if count < 1 {
		return nil, nil
	}
	for range count {
		added = append(added, s.addInstance(set))
	}
	set.set("sku.capacity", len(set.children))
	err = s.boot(ctx, added)
	for _, instance := range added {
		instance.state = succeeded
		if set.scaleSet.pool != nil && instance.instance.image == "" {
			instance.state = failed
		}
	}
	return added, err
}

// removeInstances deletes instances of one scale set, and lowers its capacity to
// match, though not below the floor of an autoscaled pool.
func (s *Server) removeInstances(ctx context.Context, instances []*resource) error {
	if len(instances) == 0 {
		return nil
	}
	for _, instance := range instances {
		instance.doomed++
		defer func() { instance.doomed-- }()
	}
	for _, instance := range instances {
		s.preempt(instance)
	}
	if err := s.shutDown(ctx, instances); err != nil {
		return err
	}
	for _, instance := range slices.Backward(instances) {
		s.attach(instance, nil)
		s.forget(instance)
	}
	set := instances[0].parent
	set.set("sku.capacity", len(set.children))
	defer countPool(set)
	return s.keepFloor(ctx, set)
}

// countPool makes a pool show the size that its scale set really has, unless it is on its way to another.
func countPool(set *resource) {
	pool := set.scaleSet.pool
	if pool == nil || set.doomed > 0 || stopped(pool.parent) {
		return
	}
	count := len(set.children)
	if pool.body.Text("properties.scaleDownMode") == "Deallocate" {
		count = len(runningInstances(pool))
	}
	count -= len(surgeInstances(pool))
	settled := pool.state == "DeletingMachines" || len(pool.running)+len(pool.parent.running) == 0
	if settled && pool.body.Int("properties.count") != count {
		pool.set("properties.count", count)
		pool.parent.version++
	}
}
