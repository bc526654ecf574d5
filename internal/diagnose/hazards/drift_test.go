package hazards

import (
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
)

const scaleSets = "/subscriptions/s/resourceGroups/mc_g_c_westus/providers/Microsoft.Compute/virtualMachineScaleSets/"

func TestPoolName(t *testing.T) {
	for _, c := range []struct {
		node Node
		want string
	}{
		{Node{Labels: map[string]string{"kubernetes.azure.com/agentpool": "new", "agentpool": "old"}}, "new"},
		{Node{Name: "aks-named-12345678-vmss000000", Labels: map[string]string{"agentpool": "old"}}, "named"},
		{Node{Name: "x", ProviderID: "azure://" + scaleSets + "AKS-byid-12345678-VMSS/virtualMachines/3"}, "byid"},
		{Node{Name: "akswin000001", ProviderID: "azure://" + scaleSets + "akswin/virtualMachines/1"}, "win"},
		{Node{Name: "aks-named-12345678-vmss00000a"}, "named"},
		{Node{Name: "aks-avset-12345678-0"}, "avset"},
		{Node{Name: "aks-default-x7k2p"}, ""},
		{Node{Name: "kind-worker"}, ""},
	} {
		if got := c.node.PoolName(); got != c.want {
			t.Errorf("%+v: pool %q, want %q", c.node, got, c.want)
		}
	}
}

func TestInstanceIDsAreInBase36(t *testing.T) {
	if vm, _ := ParseNodeName("aks-a-12345678-vmss000010"); vm.InstanceID != "36" {
		t.Errorf("000010 is instance %q", vm.InstanceID)
	}
	rapid.Check(t, func(t *rapid.T) {
		id := strconv.Itoa(rapid.IntRange(0, 1<<31-1).Draw(t, "id"))
		vm, _ := ParseVM(scaleSets + "aks-a-12345678-vmss/virtualMachines/" + id)
		holder, _ := ParseVM(scaleSets + "aks-a-12345678-vmss/virtualMachines/aks-a-12345678-vmss_" + id)
		if named, ok := ParseNodeName(vm.NodeName()); !ok || !named.Is(vm) || holder != vm {
			t.Fatalf("%+v, %+v and %+v differ", vm, holder, named)
		}
	})
}

func TestDrifts(t *testing.T) {
	taint := ParseTaint("gpu=true:NoSchedule")
	for name, c := range map[string]struct {
		change func(*Pool, *Node)
		want   string
	}{
		"extras and zone 0":   {func(_ *Pool, n *Node) { n.Labels["mine"] = "x" }, ""},
		"missing":             {func(_ *Pool, n *Node) { n.Labels, n.Taints = nil, nil }, "label role=web, taint gpu=true:NoSchedule"},
		"wrong value":         {func(_ *Pool, n *Node) { n.Labels["role"] = "db" }, "label role=web (it has role=db)"},
		"wrong taint value":   {func(_ *Pool, n *Node) { n.Taints[0].Value = "false" }, "taint gpu=true:NoSchedule"},
		"wrong effect":        {func(_ *Pool, n *Node) { n.Taints[0].Effect = "NoExecute" }, "taint gpu=true:NoSchedule"},
		"zone 0, zonal pool":  {func(p *Pool, _ *Node) { p.Zones = []string{"1"} }, "an availability zone (it has topology.kubernetes.io/zone=0)"},
		"startup taint":       {func(p *Pool, _ *Node) { p.Taints = append(p.Taints, ParseTaint(CiliumTaint+"=true:NoSchedule")) }, ""},
		"partial":             {func(_ *Pool, n *Node) { n.Labels, n.Taints, n.LabelsPartial, n.TaintsPartial = nil, nil, true, true }, ""},
		"cut off after it":    {func(_ *Pool, n *Node) { n.Labels, n.LabelsPartial, n.LabelsUpTo = nil, true, "topology" }, "label role=web"},
		"pool is updating":    {func(p *Pool, n *Node) { p.ProvisioningState, n.Labels = "Updating", nil }, ""},
		"another node group":  {func(p *Pool, n *Node) { p.NodeResourceGroup, n.Labels = "other", nil }, ""},
		"another cluster":     {func(p *Pool, n *Node) { p.ID, n.Labels = "/resourceGroups/g/managedClusters/d", nil }, ""},
		"id in another case":  {func(p *Pool, n *Node) { p.ID, n.Taints = "/SUBSCRIPTIONS/S/resourcegroups/G/managedclusters/C", nil }, "taint gpu=true:NoSchedule"},
		"node on its way out": {func(_ *Pool, n *Node) { n.Deleting, n.Labels = true, nil }, ""},
	} {
		p := Pool{Name: "web", Labels: map[string]string{"role": "web"}, Taints: []corev1.Taint{taint}}
		n := Node{
			ProviderID: "azure://" + scaleSets + "aks-web-12345678-vmss/virtualMachines/0",
			Labels:     map[string]string{"role": "web", corev1.LabelTopologyZone: "0"}, Taints: []corev1.Taint{taint},
		}
		c.change(&p, &n)
		got := ""
		for _, d := range Drifts([]Pool{{Name: "other", Labels: map[string]string{"a": "b"}}, p}, []Node{n}) {
			got += d.String()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestANodeOfAZonalPoolNeedsAZone(t *testing.T) {
	const zone, beta = corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone
	for name, c := range map[string]struct {
		node           Node
		lacks, unknown string
	}{
		"in a zone":         {node: Node{Labels: map[string]string{zone: "uksouth-1"}}},
		"no label":          {lacks: "an availability zone"},
		"old, in a zone":    {node: Node{Labels: map[string]string{beta: "uksouth-1"}}},
		"old, in no zone":   {node: Node{Labels: map[string]string{beta: "0"}}, lacks: "an availability zone (it has " + beta + "=0)"},
		"still starting":    {node: Node{Taints: []corev1.Taint{ParseTaint("node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule")}}},
		"labels cut off":    {node: Node{LabelsPartial: true, LabelsUpTo: "role"}, unknown: "label " + zone},
		"perhaps starting":  {node: Node{TaintsPartial: true}, unknown: "label " + zone},
		"cut off after all": {node: Node{LabelsPartial: true, LabelsUpTo: "work"}, lacks: "an availability zone"},
	} {
		d := Compare(Pool{Zones: []string{"1"}}, c.node)
		if d.String() != c.lacks || d.Found() != (c.lacks != "") || strings.Join(d.Unknown, ", ") != c.unknown {
			t.Errorf("%s: lacks %q, and %q is unknown", name, d, d.Unknown)
		}
	}
}

func TestAffected(t *testing.T) {
	for version, lastGood := range map[string]string{
		"1.13.11": "", "1.13.12": "1.13.11", "v1.14.7": "", "v1.14.8": "1.14.7", "1.14.9-azs": "1.14.7", "1.14.10": "",
		"1.15.4": "", "1.15.5": "1.15.4", "1.15.6+k": "1.15.4", "1.15.7": "", "1.16.1": "", "1.16.2": "1.16.1", "1.16.3": "1.16.1",
		"1.16.4": "", "1.16.20": "", "1.17.0": "", "2.14.8": "", "1.15": "",
	} {
		if got, affected := Affected(version); got.LastGood != lastGood || affected != (lastGood != "") {
			t.Errorf("%s: got %+v, %v", version, got, affected)
		}
	}
	if VersionDecides("1.15") || VersionDecides("x.xx") || !VersionDecides("1.30") {
		t.Error("only 1.30 decides, of 1.15, x.xx and 1.30")
	}
}

func TestDroppedSubnets(t *testing.T) {
	existing := Network{Subnets: []Subnet{{Name: "a"}, {Name: "b"}}}
	for _, c := range []struct {
		put  NetworkPut
		want int
	}{
		{NetworkPut{APIVersion: "2023-06-01", Omitted: true}, 2},
		{NetworkPut{APIVersion: "2023-09-01", Omitted: true}, 0},
		{NetworkPut{APIVersion: "2025-03-01"}, 2},
		{NetworkPut{APIVersion: "2025-03-01", Subnets: []string{"A", "c"}}, 1},
	} {
		if got := DroppedSubnets(existing, c.put); len(got) != c.want {
			t.Errorf("%+v drops %v", c.put, got)
		}
	}
}
