package hazards

import (
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

// FromAgentPool converts a pool. Set NodeResourceGroup afterwards where it is known.
func FromAgentPool(ap *armcontainerservice.AgentPool) Pool {
	props := deref(ap.Properties)
	p := Pool{
		Name: deref(ap.Name), ID: deref(ap.ID), Labels: map[string]string{},
		Type: string(deref(props.Type)), ProvisioningState: deref(props.ProvisioningState),
		Version: deref(props.CurrentOrchestratorVersion), Count: int(deref(props.Count)),
	}
	for key, value := range props.NodeLabels {
		p.Labels[key] = deref(value)
	}
	for _, taint := range props.NodeTaints {
		p.Taints = append(p.Taints, ParseTaint(deref(taint)))
	}
	for _, zone := range props.AvailabilityZones {
		p.Zones = append(p.Zones, deref(zone))
	}
	return p
}

// FromInstance converts a scale set instance.
func FromInstance(vm *armcompute.VirtualMachineScaleSetVM) Instance {
	props := deref(vm.Properties)
	instance := Instance{
		NodeName:          strings.ToLower(deref(deref(props.OSProfile).ComputerName)),
		ProvisioningState: deref(props.ProvisioningState), ETag: deref(vm.Etag),
	}
	instance.VM, _ = ParseVM(deref(vm.ID))
	if instance.NodeName == "" {
		instance.NodeName = instance.VM.NodeName()
	}
	for _, entry := range deref(props.StorageProfile).DataDisks {
		d := deref(entry)
		disk := DataDisk{
			ID: deref(deref(d.ManagedDisk).ID), Name: deref(d.Name), LUN: deref(d.Lun),
			CreateOption: string(deref(d.CreateOption)), ToBeDetached: deref(d.ToBeDetached),
		}
		if disk.ID == "" {
			disk.ID = deref(deref(d.Vhd).URI)
		}
		if disk.Name == "" {
			disk.Name = Segment(disk.ID, "disks")
		}
		instance.Disks = append(instance.Disks, disk)
	}
	return instance
}

// FromDisk converts a managed disk.
func FromDisk(d *armcompute.Disk) Disk {
	return Disk{ID: deref(d.ID), Shared: deref(deref(d.Properties).MaxShares) > 1 || len(d.ManagedByExtended) > 1, Attached: deref(d.ManagedBy) != ""}
}

// FromNetwork converts a virtual network.
func FromNetwork(vnet *armnetwork.VirtualNetwork) Network {
	network := Network{Name: deref(vnet.Name), ID: deref(vnet.ID)}
	for _, entry := range deref(vnet.Properties).Subnets {
		subnet := Subnet{Name: deref(deref(entry).Name)}
		props := deref(deref(entry).Properties)
		for _, config := range props.IPConfigurations {
			subnet.UsedBy = append(subnet.UsedBy, deref(deref(config).ID))
		}
		for _, link := range props.ServiceAssociationLinks {
			subnet.UsedBy = append(subnet.UsedBy, deref(deref(link).ID))
		}
		network.Subnets = append(network.Subnets, subnet)
	}
	return network
}
