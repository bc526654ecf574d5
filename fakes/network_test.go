package fakes_test

import (
	"fmt"
	"testing"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/fakes/internal/doc"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
)

const (
	networks = "/providers/Microsoft.Network/"
	vnet     = group + networks + "virtualNetworks/net"
	nic      = group + networks + "networkInterfaces/firewall"
)

func interfaceIn(subnet string) string {
	return fmt.Sprintf(`{"location": "uksouth", "properties": {"ipConfigurations": [{"name": "ip", "properties": {"subnet": {"id": %q}}}]}}`, subnet)
}

func (r *rig) members(id, list string) []string {
	return texts(r.get(id).Objects("properties."+list), "name")
}

func TestANetworkPUTReplacesItsSubnets(t *testing.T) {
	const a, b = `{"name": "a", "properties": {"addressPrefix": "10.0.1.0/24"}}`, `{"name": "b", "properties": {"addressPrefix": "10.0.2.0/24"}}`
	body := func(subnets string) string {
		return `{"location": "uksouth", "properties": {"addressSpace": {"addressPrefixes": ["10.0.0.0/16"]}` + subnets + `}}`
	}
	r := newRig(t, fakes.Options{})
	r.ok("PUT", group, `{"location": "uksouth"}`)
	for _, c := range []struct {
		version, subnets string
		want             []string
	}{
		{"2023-06-01", ``, nil},
		{"2023-09-01", ``, []string{"a", "b"}},
		{"2023-09-01", `, "subnets": []`, nil},
		{"2023-09-01", `, "subnets": [` + b + `]`, []string{"b"}},
	} {
		r.ok("PUT", vnet, body(`, "subnets": [`+a+`,`+b+`]`))
		r.ok("PUT", vnet+"?api-version="+c.version, body(c.subnets))
		equal(t, c.version+c.subnets, r.members(vnet, "subnets"), c.want)
	}

	table := group + networks + "routeTables/routes"
	routed := fmt.Sprintf(`{"properties": {"addressPrefix": "10.0.1.0/24", "routeTable": {"id": %q}}}`, table)
	r.fails("InvalidResourceReference", "PUT", vnet+"/subnets/a", routed)
	r.ok("PUT", table, `{"location": "uksouth"}`)
	stale := r.get(vnet).Text("etag")
	r.ok("PUT", vnet+"/subnets/a", routed)
	r.fails("PreconditionFailed", "PUT", vnet, body(""), "If-Match", stale)
	r.fails("InUseRouteTableCannotBeDeleted", "DELETE", table, "")
	r.fails("NetcfgSubnetRangesOverlap", "PUT", vnet+"/subnets/c", a)
	r.fails("NetcfgSubnetRangeOutsideVnet", "PUT", vnet+"/subnets/c", `{"properties": {"addressPrefix": "10.1.0.0/24"}}`)
	r.ok("PUT", vnet, body(`, "subnets": [`+a+`,`+b+`]`))
	r.ok("DELETE", table, "") // the subnet was replaced whole, without its route table

	r.ok("PUT", nic, interfaceIn(vnet+"/subnets/a"))
	r.ok("PUT", nic+"2", interfaceIn(vnet+"/subnets/a"))
	equal(t, "address", texts(r.get(nic+"2").Objects("properties.ipConfigurations"), "properties.privateIPAddress"), []string{"10.0.1.5"})
	r.fails("InUseSubnetCannotBeDeleted", "PUT", vnet, body(`, "subnets": []`))
	r.fails("InUseSubnetCannotBeDeleted", "DELETE", vnet+"/subnets/a", "")
	r.fails("InUseSubnetCannotBeDeleted", "DELETE", vnet, "")
	equal(t, "after refusals", r.members(vnet, "subnets"), []string{"b", "a"})

	r.fault(emulatorapi.Fault{Kind: emulatorapi.SlowOperation, Count: 1})
	r.send("DELETE", vnet+"/subnets/b", "")
	r.fails("RetryableErrorDueToAnotherOperation", "PUT", vnet+"/subnets/a", a)
	r.ok("DELETE", nic, "")
}

func TestInstancesAndInterfacesShareTheirSubnetsAddresses(t *testing.T) {
	r := withCluster(t, fakes.Options{})
	r.putPool("work", `"count": 2`)
	_, set := r.scaleSet("work")
	subnet := r.get(nodeGroupID + networks + "virtualNetworks").Objects("value")[0].Text("id") + "/subnets/aks-subnet"
	addresses := func(nics ...doc.Object) (found []string) {
		for _, nic := range nics {
			found = append(found, texts(nic.Objects("properties.ipConfigurations"), "properties.privateIPAddress")...)
		}
		return found
	}
	r.ok("PUT", nic, interfaceIn(subnet))
	equal(t, "instances", addresses(r.get(set+"/networkInterfaces").Objects("value")...), []string{"10.224.0.5", "10.224.0.6"})
	r.ok("PUT", nic+"2", interfaceIn(subnet))
	equal(t, "interfaces", addresses(r.get(nic), r.get(nic+"2")), []string{"10.224.0.4", "10.224.0.7"})

	equal(t, "deleting an idle interface", r.send("DELETE", nic, "").status, 200)
	r.fails("ResourceNotFound", "GET", nic, "")
	equal(t, "an instance keeps its own", addresses(r.get(set+"/virtualMachines/1/networkInterfaces").Objects("value")...), []string{"10.224.0.6"})
	r.fault(emulatorapi.Fault{Kind: emulatorapi.FailOperation, Code: "Nope"})
	r.fails("Nope", "DELETE", nic+"2", "")
	r.get(nic + "2")
}

func TestAScaleUpThatRegeneratesTheNetwork(t *testing.T) {
	r := withCluster(t, fakes.Options{})
	only := func(kind string) string { return r.get(nodeGroupID + networks + kind).Objects("value")[0].Text("id") }
	network, table, rules := only("virtualNetworks"), only("routeTables"), only("networkSecurityGroups")
	r.ok("PUT", network+"/subnets/firewall", `{"properties": {"addressPrefix": "10.225.0.0/24"}}`)
	r.ok("PUT", nic, interfaceIn(network+"/subnets/firewall"))
	r.ok("PUT", table+"/routes/out", `{"properties": {"addressPrefix": "0.0.0.0/0", "nextHopType": "Internet"}}`)
	r.ok("PUT", rules+"/securityRules/web", `{"properties": {"priority": 100, "direction": "Inbound", "access": "Allow", "protocol": "Tcp"}}`)
	contents := func() string {
		return fmt.Sprint(r.members(network, "subnets"), r.members(table, "routes"), r.members(rules, "securityRules"))
	}
	scale := func(count int, want, state string) {
		t.Helper()
		r.fails(want, "PUT", clusterID, fmt.Sprintf(`{"properties": {"agentPoolProfiles": [{"name": "system", "count": %d}]}}`, count))
		cluster := r.get(clusterID)
		equal(t, "state", cluster.Text("properties.provisioningState"), state)
		equal(t, "count", cluster.Objects("properties.agentPoolProfiles")[0].Int("count"), count)
	}

	scale(2, "", "Succeeded")
	must(r.control.SetProvider(t.Context(), emulatorapi.Provider{Subnets: emulatorapi.Regenerate}))
	scale(1, "", "Succeeded")
	equal(t, "preserved, then scaled down", contents(), "[aks-subnet firewall] [out] [web]")
	scale(2, "InUseSubnetCannotBeDeleted", "Failed")
	equal(t, "machines", len(r.nodes.pool("system")), 1)
	scale(1, "", "Succeeded")

	r.fails("InUseSubnetCannotBeDeleted", "PUT", clusterID+"/agentPools/system", `{"properties": {"count": 2}}`)
	equal(t, "cluster after its pool failed", r.get(clusterID).Text("properties.provisioningState"), "Failed")
	r.fails("ResourceGroupDeletionBlocked", "DELETE", nodeGroupID, "")
	r.ok("DELETE", nic, "")
	r.putPool("system", "")
	equal(t, "cluster once the cause is gone", r.get(clusterID).Text("properties.provisioningState"), "Succeeded")
	equal(t, "regenerated", contents(), "[aks-subnet] [] []")
}
