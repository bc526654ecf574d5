package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

const (
	supplyPools = "az aks nodepool list -o json; with --context, --subscription, --resource-group and --cluster"
	supplyNodes = "kubectl get nodes -o json"
)

// poolsOf returns every copy of the node's AKS pool in the input.
func (a *auditor) poolsOf(n hazards.Node) []hazards.Pool {
	var pools []hazards.Pool
	name := n.PoolName()
	for _, p := range a.Pools {
		if strings.EqualFold(p.Name, name) && p.InClusterOf(n) && p.MayHaveMade(n) && !p.Partial {
			pools = append(pools, p)
		}
	}
	return pools
}

// nodePoolsOf returns every copy of the node's Karpenter NodePool in the input.
func (a *auditor) nodePoolsOf(n hazards.Node) []hazards.Pool {
	var pools []hazards.Pool
	name := n.KarpenterPool()
	for _, p := range a.NodePools {
		if name != "" && p.Name == name && !p.Partial {
			pools = append(pools, p)
		}
	}
	return pools
}

func (a *auditor) drift() {
	var open groups[missingInput]
	populated := map[[2]string]bool{}
	machines := hazards.IndexMachines(a.Instances)
	for _, n := range a.Nodes {
		pools := append(a.poolsOf(n), a.nodePoolsOf(n)...)
		for _, p := range pools {
			populated[[2]string{p.ID, p.Name}] = true
		}
		if n.Deleting {
			continue
		}
		before := len(a.report.Findings)
		why, zoneless := a.nodeDrift(n, pools)
		if !zoneless {
			a.zone(n, pools, machines.Of(n))
		}
		if why != (missingInput{}) {
			open.add(why, n.Source, n.Name)
		}
		if len(a.report.Findings) > before || len(pools) > 0 && why == (missingInput{}) {
			a.judged(PoolNodeDrift)
		}
	}
	a.skipAll(PoolNodeDrift, "Node", open)

	var empty groups[missingInput]
	for _, p := range slices.Concat(a.Pools, a.NodePools) {
		declares := len(p.Labels)+len(p.Taints) > 0
		if !populated[[2]string{p.ID, p.Name}] && (len(a.Nodes) == 0 || declares && p.Count > 0) {
			populated[[2]string{p.ID, p.Name}] = true
			empty.add(missingInput{"none of its nodes is in the input", supplyNodes}, p.Source, p.Name)
		}
	}
	a.skipAll(PoolNodeDrift, "pool", empty)
}

// whyNoPool says why a node's pool is unknown. It is zero for a node that has none.
func (a *auditor) whyNoPool(n hazards.Node) missingInput {
	name := n.PoolName()
	named := func(test func(hazards.Pool) bool) bool {
		return slices.ContainsFunc(a.Pools, func(p hazards.Pool) bool { return strings.EqualFold(p.Name, name) && test(p) })
	}
	switch onAKS := strings.HasPrefix(n.Name, "aks") || n.Labels["kubernetes.azure.com/cluster"] != ""; {
	case n.KarpenterPool() != "" && len(a.NodePools) > 0:
		return missingInput{"NodePool " + n.KarpenterPool() + " is not in the input, so what it declares is unknown", "kubectl get nodepools.karpenter.sh -o json"}
	case name == "" && (n.KarpenterPool() != "" || n.Labels["type"] == "virtual-kubelet" || !onAKS && !n.LabelsPartial):
		// Nodes of other clouds, and those that Karpenter or a virtual kubelet adds to AKS, have no AKS pool.
		return missingInput{}
	case name == "":
		return missingInput{"the input does not show which pool it belongs to", supplyNodes}
	case named(func(p hazards.Pool) bool { return !p.MayHaveMade(n) }):
		return missingInput{"it is labelled as a node of pool " + name + ", but its machine is not in that pool's scale set", ""}
	case named(func(p hazards.Pool) bool { return p.Partial }):
		return missingInput{"the labels and taints of pool " + name + " are not in the input", "az aks nodepool list -o json, without --query"}
	case named(func(hazards.Pool) bool { return true }):
		return missingInput{"the pool " + name + " in the input is another cluster's", supplyPools}
	}
	if name == "hostedpool" {
		return missingInput{"pool hostedpool is the managed system pool of AKS Automatic, which Azure does not list, so what it declares is unknown", ""}
	}
	return missingInput{"pool " + name + " is not in the input, so what it declares is unknown", supplyPools}
}

// nodeDrift checks one node against each declaration of its pool, and reports the first that
// it does not meet. why is zero if it could check everything.
func (a *auditor) nodeDrift(n hazards.Node, pools []hazards.Pool) (why missingInput, zoneless bool) {
	if len(pools) == 0 {
		return a.whyNoPool(n), false
	}
	var drifts []hazards.Drift
	for _, p := range pools {
		d := hazards.Compare(p, n)
		switch {
		case d.Found() && p.Changing():
			return missingInput{"pool " + p.Name + " is " + p.ProvisioningState + ", so a change may not have reached the node yet", "the same input once the operation is over"}, true
		case d.Found() && p.Origin == hazards.FromKarpenter && awaitsKarpenter(p, n):
			return missingInput{"Karpenter has yet to register it, or to replace it after a change to NodePool " + p.Name, "the same input once that is done"}, true
		case slices.ContainsFunc(drifts, func(other hazards.Drift) bool { return other.Pool.Origin == p.Origin && other.String() != d.String() }):
			return missingInput{"the input holds several pools named " + p.Name + " that differ", "one cluster's files at a time"}, true
		}
		drifts = append(drifts, d)
	}
	for _, d := range drifts {
		if why = cmp.Or(dropUnproven(&d), why); d.Found() {
			a.find(PoolNodeDrift, Error, n.Source, "Node "+n.Name, fmt.Sprintf("It lacks what %s declares: %s. %s", poolName(d.Pool), d, driftHarm(d)), driftFix(d.Pool))
			return why, d.Zoneless
		}
	}
	return why, false
}

func awaitsKarpenter(p hazards.Pool, n hazards.Node) bool {
	return p.Hash != "" && n.PoolHash != "" && p.Hash != n.PoolHash ||
		n.ReadyFor() < hazards.StuckAfter && slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.Key == "karpenter.sh/unregistered" })
}

// dropUnproven takes the placeholders out of a drift, and says what could not be checked.
func dropUnproven(d *hazards.Drift) (why missingInput) {
	for key, value := range d.Labels {
		if document.HasPlaceholder(key + value) {
			delete(d.Labels, key)
			why = missingInput{"a label of pool " + d.Pool.Name + " is a placeholder", supplyPools}
		}
	}
	declared := len(d.Taints)
	if d.Taints = slices.DeleteFunc(d.Taints, func(t corev1.Taint) bool { return document.HasPlaceholder(t.ToString()) }); len(d.Taints) < declared {
		why = missingInput{"a taint of pool " + d.Pool.Name + " is a placeholder", supplyPools}
	}
	if len(d.Unknown) > 0 {
		why = missingInput{"the text is cut short, and may or may not hold " + strings.Join(d.Unknown, ", "), supplyNodes}
	}
	return why
}

func poolName(p hazards.Pool) string {
	switch p.Origin {
	case hazards.FromAzure:
		return "pool " + p.Name
	case hazards.FromKarpenter:
		return "NodePool " + p.Name
	}
	return "pool " + p.Name + " (" + string(p.Origin) + ")"
}

func driftFix(p hazards.Pool) string {
	const repair = "relapse repair, which relabels the node, or replaces it where AKS refuses that."
	switch p.Origin {
	case hazards.FromAzure:
		return "Run " + repair
	case hazards.FromKarpenter:
		return "Delete the node's NodeClaim, so that Karpenter drains and replaces it."
	}
	return "See with az aks nodepool show whether the declaration has reached Azure. If it has, run " + repair
}

// zone compares the node's zone labels with its machine's zone or, failing that, with its pool's zones.
func (a *auditor) zone(n hazards.Node, pools []hazards.Pool, machines []hazards.Instance) {
	var zones []string
	truth := "its machine is in zone "
	for _, m := range machines {
		zones = append(zones, m.Zones...)
	}
	if len(zones) == 0 {
		truth = "its pool has only the zones "
		for _, p := range pools {
			zones = append(zones, p.Zones...)
		}
	}
	slices.Sort(zones)
	if label := n.WrongZone(zones); label != "" && !slices.ContainsFunc(zones, document.HasPlaceholder) {
		a.add(Finding{
			Rule: PoolNodeDrift, Severity: Error, Object: "Node " + n.Name, Place: Place(n.Source), Scenario: "nodes-wrong-zone-label",
			Message: "It is labelled " + label + ", but " + truth + strings.Join(slices.Compact(zones), ", ") + ". Pods are spread over the wrong zones, and those with zonal disks are sent where the disks cannot attach.",
			Fix:     "Drain the node, then reimage or replace its machine, so that it registers again.",
		})
	}
}

func driftHarm(d hazards.Drift) string {
	switch labels, taints := len(d.Labels) > 0 || d.Zoneless, len(d.Taints) > 0; {
	case labels && taints:
		return "Pods that select the pool cannot land on it, and pods that should stay off can."
	case labels:
		return "Pods that select the pool cannot land on it."
	}
	return "Pods that should stay off the pool can land on it."
}
