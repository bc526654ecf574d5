package audit

import (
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

// poolsOf returns every copy of the node's pool in the input.
func (a *auditor) poolsOf(n hazards.Node) []hazards.Pool {
	var pools []hazards.Pool
	name := n.PoolName()
	for _, p := range a.Pools {
		if strings.EqualFold(p.Name, name) && p.InClusterOf(n) && !p.Partial {
			pools = append(pools, p)
		}
	}
	return pools
}

func (a *auditor) drift() {
	var open groups[missingInput]
	populated := map[[2]string]bool{}
	for _, n := range a.Nodes {
		pools := a.poolsOf(n)
		for _, p := range pools {
			populated[[2]string{p.ID, p.Name}] = true
		}
		if why, incomplete := a.nodeDrift(n, pools); incomplete {
			open.add(why, n.Source, n.Name)
		}
	}
	a.skipAll(PoolNodeDrift, "Node", open)

	var empty groups[missingInput]
	for _, p := range a.Pools {
		declares := len(p.Labels)+len(p.Taints) > 0
		if !populated[[2]string{p.ID, p.Name}] && (len(a.Nodes) == 0 || declares && p.Count > 0) {
			populated[[2]string{p.ID, p.Name}] = true
			empty.add(missingInput{"none of its nodes is in the input", supplyNodes}, p.Source, p.Name)
		}
	}
	a.skipAll(PoolNodeDrift, "pool", empty)
}

// nodeDrift checks one node against its pool. If it could not check everything, it says why.
func (a *auditor) nodeDrift(n hazards.Node, pools []hazards.Pool) (why missingInput, incomplete bool) {
	name := n.PoolName()
	switch {
	case n.Deleting:
		return missingInput{}, false
	case name == "":
		// Nodes of other clouds, and those that Karpenter or a virtual kubelet adds to AKS, have no pool.
		poolless := n.Labels["karpenter.sh/nodepool"] != "" || n.Labels["type"] == "virtual-kubelet"
		onAKS := strings.HasPrefix(n.Name, "aks") || n.Labels["kubernetes.azure.com/cluster"] != ""
		return missingInput{"the input does not show which pool it belongs to", supplyNodes}, !poolless && (onAKS || n.LabelsPartial)
	case len(pools) == 0 && slices.ContainsFunc(a.Pools, func(p hazards.Pool) bool { return p.Partial && strings.EqualFold(p.Name, name) }):
		return missingInput{"the labels and taints of pool " + name + " are not in the input", "az aks nodepool list -o json, without --query"}, true
	case len(pools) == 0 && slices.ContainsFunc(a.Pools, func(p hazards.Pool) bool { return strings.EqualFold(p.Name, name) }):
		return missingInput{"the pool " + name + " in the input is another cluster's", supplyPools}, true
	case len(pools) == 0:
		return missingInput{"pool " + name + " is not in the input, so what it declares is unknown", supplyPools}, true
	}

	d := hazards.Compare(pools[0], n)
	for _, p := range pools {
		switch {
		case p.Changing() && hazards.Compare(p, n).Found():
			return missingInput{"pool " + name + " is " + p.ProvisioningState + ", so a change may not have reached the node yet", "the same input once the operation is over"}, true
		case len(pools) > 1 && hazards.Compare(p, n).String() != d.String():
			return missingInput{"the input holds several pools named " + name + " that differ", "one cluster's files at a time"}, true
		}
	}
	for key, value := range d.Labels {
		if document.HasPlaceholder(key + value) {
			delete(d.Labels, key)
			why, incomplete = missingInput{"a label of pool " + name + " is a placeholder", supplyPools}, true
		}
	}
	declared := len(d.Taints)
	if d.Taints = slices.DeleteFunc(d.Taints, func(t corev1.Taint) bool { return document.HasPlaceholder(t.ToString()) }); len(d.Taints) < declared {
		why, incomplete = missingInput{"a taint of pool " + name + " is a placeholder", supplyPools}, true
	}
	if len(d.Unknown) > 0 {
		why, incomplete = missingInput{"the text is cut short, and may or may not hold " + strings.Join(d.Unknown, ", "), supplyNodes}, true
	}
	if d.Found() {
		a.find(PoolNodeDrift, Error, n.Source, "Node "+n.Name,
			fmt.Sprintf("It lacks what pool %s declares: %s. %s", d.Pool.Name, d, driftHarm(d)),
			"Run relapse repair, which relabels the node, or replaces it where AKS refuses that.")
	}
	if d.Found() || !incomplete {
		a.judged(PoolNodeDrift)
	}
	return why, incomplete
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
