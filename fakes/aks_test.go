package fakes_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
)

const workPool = clusterID + "/agentPools/work"

func (r *rig) labels(pool, key string) (values []string) {
	for _, m := range r.nodes.pool(pool) {
		values = append(values, m.Labels[key])
	}
	return values
}

func (r *rig) reimages(pool string) (counts []int) {
	for _, instance := range must(r.control.Instances(r.Context())) {
		if instance.Pool == pool {
			counts = append(counts, instance.Reimages)
		}
	}
	return counts
}

func TestMachinesAreNamedAndLabelledAsOnAKS(t *testing.T) {
	r := withCluster(t, fakes.Options{PageSize: 10})
	r.putPool("work", `"count": 37, "availabilityZones": ["1", "3"], "nodeLabels": {"role": "workload"}, "nodeTaints": ["workload=true:NoSchedule"]`)
	set, _ := r.scaleSet("work")
	machines := r.nodes.pool("work")
	equal(t, "names", []string{machines[10].Name, machines[36].Name}, []string{set + "00000a", set + "000010"})
	equal(t, "provider id", machines[36].ProviderID,
		"azure://"+subscription+"/resourceGroups/mc_rg_demo_uksouth/providers/Microsoft.Compute/virtualMachineScaleSets/"+set+"/virtualMachines/36")
	taints := []corev1.Taint{{Key: "workload", Value: "true", Effect: corev1.TaintEffectNoSchedule}}
	equal(t, "taints", machines[0].Taints, taints)
	equal(t, "declared taints", r.nodes.declared["work"], taints)
	equal(t, "zones", r.labels("work", corev1.LabelTopologyZone)[:3], []string{"uksouth-1", "uksouth-3", "uksouth-1"})
	equal(t, "zone outside zones", r.labels("system", corev1.LabelTopologyZone), []string{"0"})
	equal(t, "pool label", r.labels("system", "kubernetes.azure.com/agentpool"), []string{"system"})

	var names []string
	for pager := r.compute.NewVirtualMachineScaleSetVMsClient().NewListPager(nodeGroup, set, nil); pager.More(); {
		for _, vm := range must(pager.NextPage(t.Context())).Value {
			names = append(names, *vm.Properties.OSProfile.ComputerName)
		}
	}
	equal(t, "ARM's names", names, r.labels("work", corev1.LabelHostname))
}

func TestLabelsReachAMachineOnlyAtBoot(t *testing.T) {
	r := withCluster(t, fakes.Options{})
	r.putPool("work", `"count": 2, "nodeLabels": {"v": "1", "old": "x"}`)
	r.putPool("work", `"nodeLabels": {"v": "2"}`)
	r.putPool("work", `"count": 3`)
	equal(t, "after an update and a scale-up", r.labels("work", "v"), []string{"1", "1", "2"})
	equal(t, "a label left out of the update", r.labels("work", "old"), []string{"x", "x", ""})

	set, id := r.scaleSet("work")
	must(finish(r.compute.NewVirtualMachineScaleSetVMsClient().BeginReimage(t.Context(), nodeGroup, set, "1", nil)))
	equal(t, "after a reimage", r.labels("work", "v"), []string{"1", "2", "2"})
	equal(t, "reimages in the body", asJSON(r.get(id+"/virtualMachines/1").Get("emulator.reimages")), "1")

	must(finish(r.aks.NewAgentPoolsClient().BeginUpgradeNodeImageVersion(t.Context(), "rg", "demo", "work", nil)))
	equal(t, "after an upgrade", r.labels("work", "v"), []string{"2", "2", "2"})
	sets := r.compute.NewVirtualMachineScaleSetsClient()
	must(finish(sets.BeginReimage(t.Context(), nodeGroup, set, &armcompute.VirtualMachineScaleSetsClientBeginReimageOptions{
		VMScaleSetReimageInput: &armcompute.VirtualMachineScaleSetReimageParameters{InstanceIDs: to.SliceOfPtrs("2")},
	})))
	must(finish(sets.BeginReimage(t.Context(), nodeGroup, set, nil)))
	equal(t, "reimages", r.reimages("work"), []int{2, 3, 3})
}

func TestProviderBehaviours(t *testing.T) {
	r := withCluster(t, fakes.Options{})
	const spot = "kubernetes.azure.com/scalesetpriority"
	r.putPool("work", `"count": 1, "scaleSetPriority": "Spot", "nodeLabels": {"v": "1"}`)
	r.putPool("work", `"count": 2, "nodeLabels": {"v": "2"}`)
	must(r.control.SetProvider(t.Context(), emulatorapi.Provider{PlatformLabels: emulatorapi.Drop}))
	r.putPool("work", `"count": 3, "nodeLabels": {"v": "3"}`)
	must(r.control.SetProvider(t.Context(), emulatorapi.Provider{NewNodes: emulatorapi.Creation}))
	r.putPool("work", `"count": 4`)
	equal(t, "own label", r.labels("work", "v"), []string{"1", "2", "3", "1"})
	equal(t, "spot label", r.labels("work", spot), []string{"spot", "spot", "", "spot"})
}

func TestLabelLoss(t *testing.T) {
	r := withCluster(t, fakes.Options{})
	for _, loss := range []emulatorapi.LabelLoss{
		{Pool: "work", Instances: []int{0}, SystemLabels: []string{"agentpool"}},
		{Pool: "work", Instances: []int{2}, SurvivesReimage: true},
		{Region: "swedencentral"},
	} {
		must(r.control.AddLabelLoss(t.Context(), loss))
	}
	r.putPool("work", `"count": 3, "nodeLabels": {"v": "1"}, "nodeTaints": ["a=b:NoSchedule"]`)
	equal(t, "own label", r.labels("work", "v"), []string{"", "1", ""})
	equal(t, "system label", r.labels("work", "agentpool"), []string{"", "work", "work"})
	equal(t, "taints", r.nodes.pool("work")[0].Taints, nil)
	equal(t, "what ARM shows", r.get(workPool).Text("properties.nodeLabels.v"), "1")
	_, id := r.scaleSet("work")
	r.ok("POST", id+"/reimage", "")
	equal(t, "after a reimage", r.labels("work", "v"), []string{"1", "1", ""})

	byRate := func(seed int64) []string {
		r := withCluster(t, fakes.Options{Seed: seed})
		loss := must(r.control.AddLabelLoss(t.Context(), emulatorapi.LabelLoss{Region: "uksouth", Rate: to.Ptr(0.25)}))
		r.putPool("work", `"count": 200`)
		return must(r.control.LabelLoss(t.Context(), loss.ID)).Nodes
	}
	hit := byRate(1)
	equal(t, fmt.Sprint(len(hit), " of 200 is about a quarter"), len(hit) > 25 && len(hit) < 75, true)
	equal(t, "with the same seed", byRate(1), hit)
}

func TestRemovingMachinesKeepsTheCountTrue(t *testing.T) {
	r := withCluster(t, fakes.Options{})
	r.putPool("work", `"count": 5`)
	set, id := r.scaleSet("work")
	r.putPool("work", `"count": 4`)
	must(finish(r.aks.NewAgentPoolsClient().BeginDeleteMachines(t.Context(), "rg", "demo", "work",
		armcontainerservice.AgentPoolDeleteMachinesParameter{MachineNames: to.SliceOfPtrs(set + "000001")}, nil)))
	equal(t, "count", r.get(workPool).Int("properties.count"), 3)
	r.ok("DELETE", id+"/virtualMachines/2", "")
	equal(t, "count", r.get(workPool).Int("properties.count"), 2)
	r.fails("InvalidParameter", "POST", id+"/virtualMachines/2/reimage", "")
	r.ok("PATCH", id, `{"sku": {"capacity": 3}}`)
	equal(t, "count", r.get(workPool).Int("properties.count"), 3)
	equal(t, "nodes", r.labels("work", corev1.LabelHostname), []string{set + "000000", set + "000003", set + "000005"})

	must(finish(r.aks.NewAgentPoolsClient().BeginDelete(t.Context(), "rg", "demo", "work", nil)))
	equal(t, "nodes", r.nodes.pool("work"), nil)
	r.fails("ResourceNotFound", "GET", id, "")
	r.ok("DELETE", group, "")
	equal(t, "groups", r.get(subscription+"/resourcegroups").Objects("value"), nil)
	equal(t, "stopped", r.nodes.stopped, true)
}

func TestOneOperationAtATime(t *testing.T) {
	r := withCluster(t, fakes.Options{})
	stale := r.get(clusterID).Text("eTag")
	r.putPool("work", `"count": 1`)
	r.fails("PreconditionFailed", "PUT", clusterID, `{}`, "If-Match", stale)
	r.fails("PreconditionFailed", "PUT", workPool, `{}`, "If-None-Match", "*")

	r.fault(emulatorapi.Fault{Kind: emulatorapi.SlowOperation, Operation: "*/agentPools/write"})
	scale := r.send("PUT", workPool, `{"properties": {"count": 2}}`)
	equal(t, "state", r.get(workPool).Text("properties.provisioningState"), "Scaling")
	for _, id := range []string{workPool, clusterID} {
		answer := r.send("PUT", id, `{}`)
		equal(t, "flat error", fmt.Sprint(answer.status, answer.Text("code")), "409OperationNotAllowed")
	}
	must(finish(r.aks.NewAgentPoolsClient().BeginAbortLatestOperation(t.Context(), "rg", "demo", "work", nil)))
	equal(t, "aborted", r.outcome(scale), "OperationCanceled")

	scale = r.send("PUT", workPool, `{}`)
	must(finish(r.aks.NewManagedClustersClient().BeginDelete(t.Context(), "rg", "demo", nil)))
	equal(t, "overtaken", r.outcome(scale), "AKSOperationPreemptedByDelete")
}

func TestPoolsAreVetted(t *testing.T) {
	r := withCluster(t, fakes.Options{})
	for _, c := range [][3]string{
		{"InvalidParameter", "Work", ``},
		{"InvalidParameter", "thirteenchars", ``},
		{"InvalidParameter", "work", `"count": 1001`},
		{"InvalidParameter", "system", `"count": 0`},
		{"InvalidParameter", "work", `"nodeTaints": ["a=b:Never"]`},
		{"InvalidNodeLabels", "work", `"nodeLabels": {"kubernetes.azure.com/mode": "x"}`},
		{"NodePoolMcVersionIncompatible", "work", `"orchestratorVersion": "1.99"`},
		{"PropertyChangeNotAllowed", "system", `"vmSize": "Standard_F8s_v2"`},
		{"MustDefineAtLeastOneSystemPool", "system", `"mode": "User"`},
		{"NotImplemented", "system", `"powerState": {"code": "Stopped"}`},
	} {
		r.fails(c[0], "PUT", clusterID+"/agentPools/"+c[1], `{"properties": {`+c[2]+`}}`)
	}
	r.fails("MustDefineAtLeastOneSystemPool", "DELETE", clusterID+"/agentPools/system", "")
}

func TestCredentials(t *testing.T) {
	r := withCluster(t, fakes.Options{})
	clusters := r.aks.NewManagedClustersClient()
	user := func() string {
		listed := must(clusters.ListClusterUserCredentials(t.Context(), "rg", "demo", nil))
		return asJSON(must(clientcmd.Load(listed.Kubeconfigs[0].Value)).AuthInfos["clusterUser_rg_demo"])
	}
	equal(t, "local account", user(), `{"token":"static"}`)
	r.ok("PUT", clusterID, `{"properties": {"aadProfile": {"managed": true}, "disableLocalAccounts": true}}`)
	equal(t, "kubelogin alone", strings.HasPrefix(user(), `{"exec":{"command":"kubelogin"`), true)
	equal(t, "admin", code(clusters.ListClusterAdminCredentials(t.Context(), "rg", "demo", nil)), "BadRequest")
}

func TestAClusterUpgradeReimagesThePoolsThatItNames(t *testing.T) {
	r := withCluster(t, fakes.Options{KubernetesVersion: "1.33.1"})
	r.putPool("work", `"count": 2`)
	cluster := r.get(clusterID)
	cluster.Set("properties.kubernetesVersion", "1.34.2")
	cluster.Objects("properties.agentPoolProfiles")[1].Set("orchestratorVersion", "1.34.2")
	r.ok("PUT", clusterID, asJSON(cluster))
	equal(t, "reimages", slices.Concat(r.reimages("system"), r.reimages("work")), []int{0, 1, 1})
	equal(t, "kubelet", r.nodes.pool("work")[1].KubernetesVersion, "1.34.2")
}

func TestAnEmptyNodeResourceGroupMeansTheDefault(t *testing.T) {
	r := newRig(t, fakes.Options{})
	r.ok("PUT", group, `{"location": "uksouth"}`)
	for range 2 {
		r.ok("PUT", clusterID, `{"location": "uksouth", "properties": {"nodeResourceGroup": "", "agentPoolProfiles": [{"name": "system"}]}}`)
		equal(t, "group", r.get(clusterID).Text("properties.nodeResourceGroup"), nodeGroup)
	}
}

func TestAnUpgradeSurgesAsThePoolAsks(t *testing.T) {
	r := withCluster(t, fakes.Options{})
	for pool, c := range map[string]struct {
		settings string
		surge    int64
	}{
		"plain": {`"mode": "User"`, 1},
		"half":  {`"upgradeSettings": {"maxSurge": "50%"}`, 3},
		"none":  {`"upgradeSettings": {"maxSurge": "0", "maxUnavailable": "2"}`, 0},
		"spot":  {`"scaleSetPriority": "Spot"`, 0},
	} {
		r.putPool(pool, `"count": 5, `+c.settings)
		r.ok("POST", clusterID+"/agentPools/"+pool+"/upgradeNodeImageVersion", "")
		equal(t, pool+": reimages", r.reimages(pool), []int{1, 1, 1, 1, 1})
		r.putPool(pool, `"count": 6`)
		set, _ := r.scaleSet(pool)
		equal(t, pool+": the id after those of the surge", r.nodes.pool(pool)[5].Name, fmt.Sprintf("%s%06d", set, 5+c.surge))
	}
	r.fails("InvalidParameter", "PUT", workPool, `{"properties": {"upgradeSettings": {"maxSurge": "some"}}}`)
}

func TestAnAutoscaledPoolKeepsItsFloor(t *testing.T) {
	r := withCluster(t, fakes.Options{})
	r.putPool("work", `"count": 3, "enableAutoScaling": true, "minCount": 2, "maxCount": 5`)
	set, _ := r.scaleSet("work")
	r.ok("POST", workPool+"/deleteMachines", fmt.Sprintf(`{"machineNames": ["%s000000", "%[1]s000001"]}`, set))
	equal(t, "nodes", r.labels("work", corev1.LabelHostname), []string{set + "000002", set + "000003"})
	equal(t, "count", r.get(workPool).Int("properties.count"), 2)
	r.putPool("work", `"enableAutoScaling": true, "minCount": 4`)
	equal(t, "nodes under a higher floor", len(r.nodes.pool("work")), 4)
	r.ok("POST", clusterID+"/stop", "")
	equal(t, "nodes while stopped", r.nodes.pool("work"), nil)
	equal(t, "power", r.get(workPool).Text("properties.powerState.code"), "Stopped")
	r.fails("OperationNotAllowed", "POST", clusterID+"/stop", "")
	r.ok("POST", clusterID+"/start", "")
	equal(t, "nodes after the start", len(r.nodes.pool("work")), 4)
}

func TestADeallocatePoolKeepsTheMachinesThatItStops(t *testing.T) {
	r := withCluster(t, fakes.Options{})
	r.putPool("work", `"count": 3, "scaleDownMode": "Deallocate"`)
	_, id := r.scaleSet("work")
	power := func() (codes []string) {
		for _, instance := range r.get(id + "/virtualMachines?$expand=instanceView&api-version=2025-04-01").Objects("value") {
			codes = append(codes, strings.TrimPrefix(instance.Objects("properties.instanceView.statuses")[1].Text("code"), "PowerState/"))
		}
		return codes
	}
	r.putPool("work", `"count": 1`)
	equal(t, "after a scale-down", power(), []string{"running", "deallocated", "deallocated"})
	r.putPool("work", `"count": 2`)
	equal(t, "after a scale-up", power(), []string{"running", "running", "deallocated"})
	r.putPool("work", `"count": 4`)
	equal(t, "beyond what it had", power(), slices.Repeat([]string{"running"}, 4))
}

// The time for each instance should not grow with the pool.
func BenchmarkPool(b *testing.B) {
	for _, count := range []int{250, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			r := withCluster(b, fakes.Options{})
			for b.Loop() {
				r.putPool("work", fmt.Sprint(`"count": `, count))
				set, _ := r.scaleSet("work")
				for pager := r.compute.NewVirtualMachineScaleSetVMsClient().NewListPager(nodeGroup, set, nil); pager.More(); {
					must(pager.NextPage(b.Context()))
				}
				r.ok("DELETE", workPool, "")
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/instance")
		})
	}
}
