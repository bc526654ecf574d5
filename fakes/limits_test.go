package fakes_test

import (
	"testing"

	"github.com/relapse/relapse/fakes"
)

func TestTheLimitsOfASubscription(t *testing.T) {
	r := withCluster(t, fakes.Options{}) // with one machine of 2 vCPUs
	const other = group + "/providers/Microsoft.ContainerService/managedClusters/other"
	cluster := func(region, version string) string {
		return `{"location": "` + region + `", "properties": {"kubernetesVersion": "` + version + `", "agentPoolProfiles": [{"name": "system", "vmSize": "Standard_D2ds_v5"}]}}`
	}
	pool := func(properties string) string { return `{"properties": {` + properties + `}}` }
	must(r.SetProvider(fakes.Provider{
		OfferedVersions: []string{"1.35.2", "1.36.1"}, ClosedSizes: []string{"standard_d*_v3"}, VCPUQuota: map[string]int{"cores": 10}, LimitedRegions: []string{"uksouth"},
	}))
	r.fails("K8sVersionNotSupported", "PUT", other, cluster("uksouth", "1.34.3"))
	r.fails("K8sVersionNotSupported", "PUT", other, cluster("uksouth", "1.34"))
	r.ok("PUT", other+"2", cluster("eastus2", "1.34.3"))
	r.ok("PUT", other, cluster("uksouth", ""))
	equal(t, "the default", r.get(other).Text("properties.currentKubernetesVersion"), "1.35.2")
	r.ok("PUT", other, cluster("uksouth", "1.36"))
	equal(t, "the patch", r.get(other).Text("properties.currentKubernetesVersion"), "1.36.1")
	r.ok("PUT", clusterID, asJSON(r.get(clusterID))) // what exists may stay as it is

	r.fails("BadRequest", "PUT", workPool, pool(`"vmSize": "Standard_D4s_v3"`))
	r.putPool("work", `"vmSize": "Standard_D2ds_v5", "count": 3`)
	r.fails("ErrCode_InsufficientVCPUQuota", "PUT", workPool, pool(`"count": 4`))
	r.fails("ErrCode_InsufficientVCPUQuota", "POST", workPool+"/upgradeNodeImageVersion", "")
	r.putPool("spot", `"vmSize": "Standard_D2ds_v5", "scaleSetPriority": "Spot"`)
	must(r.SetProvider(fakes.Provider{VCPUQuota: map[string]int{}}))
	r.putPool("work", `"count": 4`)

	must(r.SetProvider(fakes.Provider{DeniedActions: []string{"*/agentPools/delete"}, UnregisteredProviders: []string{"Microsoft.Network"}}))
	r.fails("AuthorizationFailed", "DELETE", workPool, "")
	r.fails("MissingSubscriptionRegistration", "PUT", vnet, `{"location": "uksouth"}`)

	for _, bad := range []fakes.Provider{{OfferedVersions: []string{"1.35"}}, {VCPUQuota: map[string]int{"core": 1}}, {ImageReference: "deny"}} {
		if _, err := r.SetProvider(bad); err == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}

func TestANodeResourceGroupCanRefuseWrites(t *testing.T) {
	r := withCluster(t, fakes.Options{})
	_, set := r.scaleSet("system")
	for _, id := range []string{set, set + "/virtualMachines/0"} {
		must(r.SetProvider(fakes.Provider{ImageReference: "accept"}))
		r.ok("PUT", id, asJSON(r.get(id)))
		must(r.SetProvider(fakes.Provider{ImageReference: "forbid"}))
		r.fails("LinkedAuthorizationFailed", "PUT", id, asJSON(r.get(id)))
	}
	r.ok("PATCH", set, `{"tags": {"a": "b"}}`)

	r.ok("PUT", clusterID, `{"properties": {"nodeResourceGroupProfile": {"restrictionLevel": "ReadOnly"}}}`)
	r.fails("DenyAssignmentAuthorizationFailed", "PATCH", set, `{"tags": {"a": "c"}}`)
	r.putPool("system", `"count": 2`)
}
