package emulator

import (
	"net/netip"
	"strings"

	"github.com/relapse/relapse/fakes/internal/doc"
)

const (
	privateAddress = "properties.privateIPAddress"
	subnetID       = "properties.subnet.id"
)

// lease names one IP configuration of an instance. The subnet's id is in lowercase.
type lease struct{ subnet, nic, configuration string }

// addressRange is the addresses of a subnet that can be handed out.
type addressRange struct {
	prefix netip.Prefix
	first  netip.Addr
}

// rangeOf leaves out the first four addresses of a subnet and the last, which Azure keeps.
func rangeOf(subnet *resource) addressRange {
	prefixes, _ := parsePrefixes(addressPrefixes(subnet.body)) // checkSubnets has vouched for them
	return addressRange{prefixes[0], prefixes[0].Addr().Next().Next().Next().Next()}
}

func (r addressRange) usable(a netip.Addr) bool {
	return !a.Less(r.first) && r.prefix.Contains(a) && r.prefix.Contains(a.Next())
}

// takenAddresses returns those of a subnet that instances and interfaces hold.
func (s *Server) takenAddresses(subnet *resource) map[string]bool {
	taken := map[string]bool{}
	for _, r := range s.resources {
		switch {
		case r.is(instanceType):
			for held, address := range r.instance.addresses {
				taken[address] = taken[address] || strings.EqualFold(held.subnet, subnet.id)
			}
		case r.is(interfaceType):
			for _, ip := range r.body.Objects("properties.ipConfigurations") {
				taken[ip.Text(privateAddress)] = taken[ip.Text(privateAddress)] || strings.EqualFold(ip.Text(subnetID), subnet.id)
			}
		}
	}
	return taken
}

func leaseOf(nic, ip doc.Object) lease {
	return lease{strings.ToLower(ip.Text(subnetID)), nic.Text("name"), ip.Text("name")}
}

// leaseAddresses gives the lowest free address to each IP configuration of a scale set's
// instances that has none. It is called when they are read, which keeps scaling linear.
func (s *Server) leaseAddresses(set *resource) {
	type pool struct {
		addressRange
		next  netip.Addr
		taken map[string]bool
	}
	pools := map[*resource]*pool{}
	for _, instance := range set.list(instanceType) {
		for _, nic := range instance.body.Objects(instanceNICs) {
			for _, ip := range nic.Objects("properties.ipConfigurations") {
				subnet := s.find(subnetType, ip.Text(subnetID))
				if subnet == nil || instance.instance.addresses[leaseOf(nic, ip)] != "" {
					continue
				}
				if pools[subnet] == nil {
					pools[subnet] = &pool{rangeOf(subnet), rangeOf(subnet).first, s.takenAddresses(subnet)}
				}
				free := pools[subnet]
				for free.taken[free.next.String()] {
					free.next = free.next.Next()
				}
				if free.usable(free.next) {
					instance.instance.addresses[leaseOf(nic, ip)], free.next = free.next.String(), free.next.Next()
				}
			}
		}
	}
}
