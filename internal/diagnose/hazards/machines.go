package hazards

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Machines finds the machines behind nodes.
type Machines map[string][]Instance

// IndexMachines indexes instances and plain VMs by the names of their nodes.
func IndexMachines(instances []Instance) Machines {
	m := Machines{}
	for _, instance := range instances {
		m[instance.NodeName] = append(m[instance.NodeName], instance)
	}
	return m
}

// Of returns each copy of the node's machine.
func (m Machines) Of(n Node) []Instance {
	return slices.DeleteFunc(slices.Clone(m[strings.ToLower(n.Name)]), func(i Instance) bool { return !i.mayRun(n) })
}

// mayRun is false only if the node's provider id names another machine.
func (i Instance) mayRun(n Node) bool {
	if i.PlainVM != "" {
		return compatible(i.ResourceGroup, Segment(n.ProviderID, "resourceGroups")) && compatible(i.Subscription, Segment(n.ProviderID, "subscriptions"))
	}
	vm, ok := ParseVM(n.ProviderID)
	return !ok || i.ScaleSet == "" || vm.Is(i.VM)
}

// OnPlainVM reports whether the provider id shows an Azure VM outside any scale set.
func (n Node) OnPlainVM() bool {
	_, onScaleSet := ParseVM(n.ProviderID)
	return !onScaleSet && Segment(n.ProviderID, "virtualMachines") != ""
}

// WrongZone returns a zone label of the node, as key=value, that names none of the zones,
// which are numbers as Azure gives them. It returns "" if there is none.
func (n Node) WrongZone(zones []string) string {
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone, "topology." + DiskDriver + "/zone"} {
		value := n.Labels[key]
		dash := strings.LastIndexByte(value, '-')
		// A number alone is a fault domain, which is what a node in no zone has.
		if zone := value[dash+1:]; len(zones) > 0 && isNumber(zone) && (dash < 0 || !slices.Contains(zones, zone)) {
			return key + "=" + value
		}
	}
	return ""
}
