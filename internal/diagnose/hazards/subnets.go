package hazards

import (
	"slices"
	"strings"
)

// Network is an existing virtual network.
type Network struct {
	Source
	Name string
	// ID is the ARM id, where known.
	ID      string
	Subnets []Subnet
}

// Subnet is a subnet of a Network.
type Subnet struct {
	Name string
	// UsedBy holds the ids of the IP configurations and service links in it.
	UsedBy []string
	Links  Links
}

// Association is a kind of resource that a subnet refers to.
type Association int

// The associations that a write of a subnet removes unless it repeats them.
const (
	RouteTable Association = iota
	SecurityGroup
	NATGateway
)

func (a Association) String() string {
	return [...]string{"route table", "network security group", "NAT gateway"}[a]
}

// Property is the association's name in a subnet's properties.
func (a Association) Property() string {
	return [...]string{"routeTable", "networkSecurityGroup", "natGateway"}[a]
}

// Links holds a subnet's id of each association, "" for none, or UnknownLink.
type Links [NATGateway + 1]string

// UnknownLink stands for an association that a write may or may not have.
const UnknownLink = "?"

// Stripped returns the associations that the subnet loses when it is written with these
// links, and those for which that is not known.
func (s Subnet) Stripped(written Links) (lost, unknown []Association) {
	for kind, id := range s.Links {
		switch {
		case id == "":
		case written[kind] == "":
			lost = append(lost, Association(kind))
		case written[kind] == UnknownLink:
			unknown = append(unknown, Association(kind))
		}
	}
	return lost, unknown
}

// NetworkPut is a PUT of a whole virtual network.
type NetworkPut struct {
	APIVersion string
	// Subnets holds the names in the body. Omitted says that it has no list at all.
	Subnets []string
	Omitted bool
	// Links holds what it writes for each subnet, by name in lower case.
	Links map[string]Links
}

// Add adds a subnet to the body.
func (p *NetworkPut) Add(name string, links Links) {
	if p.Links == nil {
		p.Links = map[string]Links{}
	}
	p.Subnets, p.Links[strings.ToLower(name)] = append(p.Subnets, name), links
}

// KeepsOmittedSince is the first API version in which a PUT without a list of
// subnets leaves them alone. API versions are dates, so they compare as text.
const KeepsOmittedSince = "2023-09-01"

// KeepsAll reports whether the PUT leaves subnets alone, whichever exist.
func (p NetworkPut) KeepsAll() bool { return p.Omitted && p.APIVersion >= KeepsOmittedSince }

// DroppedSubnets returns the subnets that the PUT would delete. Azure silently deletes
// an empty one, and fails the whole PUT if one is in use.
func DroppedSubnets(existing Network, put NetworkPut) []Subnet {
	if put.KeepsAll() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(existing.Subnets), func(s Subnet) bool {
		return slices.ContainsFunc(put.Subnets, func(name string) bool { return strings.EqualFold(name, s.Name) })
	})
}

// ForeignSubnets returns the subnets that someone has added to the network that
// AKS made for the pool's cluster. It returns none for any other network.
func ForeignSubnets(p Pool, network Network) []Subnet {
	if !strings.HasPrefix(strings.ToLower(network.Name), "aks-vnet-") || !p.InClusterOf(Node{ProviderID: network.ID}) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(network.Subnets), func(s Subnet) bool {
		name := strings.ToLower(s.Name)
		return slices.Contains([]string{"aks-subnet", "aks-appgateway", "aks-virtualkubelet", "aks-apiserver-subnet"}, name) ||
			strings.HasSuffix(name, "ingress-appgateway-subnet") || strings.HasSuffix(name, "-appgw-subnet")
	})
}

// Failed reports whether the pool's last operation failed.
func (p Pool) Failed() bool { return strings.EqualFold(p.ProvisioningState, "Failed") }
