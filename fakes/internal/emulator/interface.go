package emulator

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/relapse/relapse/fakes/internal/doc"
)

const interfaceType = networkProvider + "/networkInterfaces"

func (s *Server) interfaceKind() *kind {
	return &kind{
		name:  interfaceType,
		model: func() any { return new(armnetwork.Interface) },
		put:   s.putInterface,
		patch: patchTags,
		busy:  networkBusy,
		etag:  networkETag,

		deletesAtOnce: true,
		show: func(r *resource, view doc.Object) {
			view.Set("properties.resourceGuid", r.guid)
			showIPConfigurations(view)
		},
	}
}

func showIPConfigurations(nic doc.Object) {
	for _, ip := range nic.Objects("properties.ipConfigurations") {
		ip.Fill(doc.Object{
			"id": nic.Text("id") + "/ipConfigurations/" + ip.Text("name"), "etag": nic.Get("etag"), "type": nic.Text("type") + "/ipConfigurations",
			"properties": doc.Object{"provisioningState": nic.Get("properties.provisioningState")},
		})
	}
}

func (s *Server) putInterface(c *call) (reply, error) {
	c.body.Delete("properties.resourceGuid")
	c.body.Fill(doc.Object{"kind": "Regular", "properties": doc.Object{
		"dnsSettings":    doc.Object{"dnsServers": []any{}, "appliedDnsServers": []any{}, "internalDomainNameSuffix": "internal.invalid"},
		"allowPort25Out": true, "defaultOutboundConnectivityEnabled": false,
		"nicType": "Standard", "auxiliaryMode": "None", "auxiliarySku": "None", "hostedWorkloads": []any{}, "tapConfigurations": []any{},
		"enableAcceleratedNetworking": false, "enableIPForwarding": false, "disableTcpStateTracking": false, "vnetEncryptionSupported": false,
	}})
	if err := s.checkReference(securityGroupType, c.body, "properties.networkSecurityGroup"); err != nil {
		return reply{}, err
	}
	ips := c.body.Objects("properties.ipConfigurations")
	if len(ips) == 0 {
		return reply{}, badRequest("NetworkInterfaceMustHaveAtLeastOneIpConfiguration", "Network interface %s needs an IP configuration.", c.name)
	}
	for i, ip := range ips {
		name := ip.Text("name")
		dropEnvelope(ip)
		ip.Fill(doc.Object{"name": name, "properties": doc.Object{
			"primary": i == 0, "privateIPAllocationMethod": "Dynamic", "privateIPAddressVersion": "IPv4", "subnet": doc.Object{},
		}})
		if ip.Has("properties.publicIPAddress") {
			return reply{}, notImplemented("public IP addresses")
		}
		if err := s.checkReference(subnetType, ip, "properties.subnet"); err != nil {
			return reply{}, err
		}
		if err := s.assignAddress(c.resource, ip, ips[:i]); err != nil {
			return reply{}, err
		}
	}
	status := s.store(c)
	// Azure has an interface ready by the time that it answers, and names no operation.
	op := s.begin(c, task{state: updating, instant: true})
	answer := op.written(c, status)
	if op.status == succeeded {
		answer.header = nil
	}
	return answer, nil
}

// assignAddress vets a static address, or picks the lowest free one. An interface keeps the one it has.
func (s *Server) assignAddress(nic *resource, ip doc.Object, siblings []doc.Object) error {
	subnet := s.find(subnetType, ip.Text(subnetID))
	addresses, taken, previous := rangeOf(subnet), s.takenAddresses(subnet), ""
	if nic != nil {
		for _, used := range nic.body.Objects("properties.ipConfigurations") {
			if used.Text("name") == ip.Text("name") && strings.EqualFold(used.Text(subnetID), subnet.id) {
				previous = used.Text(privateAddress)
			}
		}
	}
	delete(taken, previous)
	for _, sibling := range siblings {
		taken[sibling.Text(privateAddress)] = true
	}

	if strings.EqualFold(ip.Text("properties.privateIPAllocationMethod"), "Static") {
		if a, err := netip.ParseAddr(ip.Text(privateAddress)); err != nil || !addresses.usable(a) {
			return badRequest("PrivateIPAddressNotInSubnet", "The address '%s' is not a usable one of subnet %s (%s).", ip.Text(privateAddress), subnet.name, addresses.prefix)
		}
		if taken[ip.Text(privateAddress)] {
			return badRequest("PrivateIPAddressInUse", "The address %s is already in use in subnet %s.", ip.Text(privateAddress), subnet.name)
		}
		return nil
	}
	free := addresses.first
	for taken[free.String()] {
		free = free.Next()
	}
	if previous == "" && !addresses.usable(free) {
		return badRequest("SubnetIsFull", "Subnet %s (%s) has no free address.", subnet.name, addresses.prefix)
	}
	ip.Set(privateAddress, cmp.Or(previous, free.String()))
	return nil
}

// listInstanceInterfaces shows the interfaces of one instance, or the primary one of each in a scale set.
func (s *Server) listInstanceInterfaces(c *call) (reply, error) {
	s.leaseAddresses(c.resource.top())
	if c.resource.is(scaleSetType) && len(c.tail) == 1 {
		instances := slices.DeleteFunc(c.resource.list(instanceType), func(r *resource) bool { return len(r.body.Objects(instanceNICs)) == 0 })
		return s.page(c, instances, func(instance *resource) doc.Object { return instanceInterfaces(instance)[0] })
	}
	if c.resource.is(scaleSetType) || len(c.tail) > 2 {
		return reply{}, c.notImplemented()
	}
	nics := instanceInterfaces(c.resource)
	if len(c.tail) == 1 {
		return ok(doc.Object{"value": nics}), nil
	}
	for _, nic := range nics {
		if strings.EqualFold(nic.Text("name"), c.tail[1]) {
			return ok(nic), nil
		}
	}
	return reply{}, refuse(http.StatusNotFound, "NotFound", "Resource %s not found.", c.URL.Path)
}

func instanceInterfaces(instance *resource) []doc.Object {
	nics := []doc.Object{}
	for _, configuration := range instance.body.Objects(instanceNICs) {
		nic := configuration.Clone()
		nic.Fill(doc.Object{
			"id": instance.id + "/networkInterfaces/" + nic.Text("name"), "type": instanceType + "/networkInterfaces",
			"properties": doc.Object{"provisioningState": succeeded, "virtualMachine": doc.Object{"id": instance.id}},
		})
		for _, ip := range nic.Objects("properties.ipConfigurations") {
			if address := instance.instance.addresses[leaseOf(nic, ip)]; address != "" {
				ip.Fill(doc.Object{"properties": doc.Object{"privateIPAddress": address, "privateIPAllocationMethod": "Dynamic"}})
			}
		}
		showIPConfigurations(nic)
		nics = append(nics, nic)
	}
	return nics
}
