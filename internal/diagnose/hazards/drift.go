package hazards

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Origin says where a pool is declared.
type Origin string

// The origins. Each but FromAzure reads as the name of a tool or a kind.
const (
	FromAzure     Origin = ""
	FromTerraform Origin = "Terraform"
	FromCAPZ      Origin = "AzureManagedMachinePool"
	FromKarpenter Origin = "NodePool"
)

// Pool is an AKS agent pool or a Karpenter NodePool, as it is declared.
type Pool struct {
	Source
	Name string
	// ID is the ARM id of the pool or of its cluster, where known.
	ID string
	// NodeResourceGroup is known only from the cluster.
	NodeResourceGroup string
	Labels            map[string]string
	Taints            []corev1.Taint
	Zones             []string
	// Type is VirtualMachineScaleSets, AvailabilitySet or VirtualMachines, where known.
	Type              string
	Version           string
	ProvisioningState string
	// Partial marks a pool whose labels and taints were filtered out of the input, as by az --query.
	Partial bool
	// Failure is the error that left the pool Failed, where Azure gives it.
	Failure string
	Count   int

	Origin Origin
	// OS is Linux or Windows, where known.
	OS string
	// Empty marks a pool that is scaled to zero and has no autoscaler.
	Empty bool
	// Superseded marks the present state of a pool that a plan changes or deletes.
	Superseded bool
	// StartupTaints, ChosenLabels and Hash are a NodePool's. ChosenLabels are the keys of
	// its requirements, whose values Karpenter picks for each node.
	StartupTaints []corev1.Taint
	ChosenLabels  []string
	Hash          string
}

// Owns reports whether the node belongs to the pool: it has the pool's name,
// and nothing shows it to be part of another cluster or on another kind of machine.
func (p Pool) Owns(n Node) bool {
	return strings.EqualFold(p.Name, n.PoolName()) && p.InClusterOf(n) && p.MayHaveMade(n)
}

// MayHaveMade is false for a node on a plain VM if the pool is a scale set.
func (p Pool) MayHaveMade(n Node) bool {
	return !strings.EqualFold(p.Type, "VirtualMachineScaleSets") || !n.OnPlainVM()
}

// InClusterOf is false only if the ids show that the pool and the node are in different clusters.
func (p Pool) InClusterOf(n Node) bool {
	if !compatible(Segment(p.ID, "subscriptions"), Segment(n.ProviderID, "subscriptions")) {
		return false
	}
	group := strings.ToLower(Segment(n.ProviderID, "resourceGroups"))
	if p.NodeResourceGroup != "" {
		return compatible(p.NodeResourceGroup, group)
	}
	// Only a node group with its default name tells which cluster it serves.
	if cluster := Segment(p.ID, "managedClusters"); cluster != "" && strings.HasPrefix(group, "mc_") && strings.Count(group, "_") >= 3 {
		return strings.HasPrefix(group, strings.ToLower("mc_"+Segment(p.ID, "resourceGroups")+"_"+cluster+"_"))
	}
	return true
}

// Changing reports whether the pool is in an operation that may still change its
// nodes' labels and taints.
func (p Pool) Changing() bool {
	state := strings.ToLower(p.ProvisioningState)
	return state == "updating" || strings.HasPrefix(state, "upgrading") || state == "deleting"
}

// Drift is what a pool declares and one of its nodes lacks.
type Drift struct {
	Node Node
	Pool Pool
	// Labels and Taints are the pool's, where the node lacks them or has another value.
	Labels map[string]string
	Taints []corev1.Taint
	// Zoneless marks a node of a zonal pool that has no zone, or a fault domain
	// in its place. The right value is not known, so only replacement cures it.
	Zoneless bool
	// Unknown lists what the pool declares and could not be checked, because the Node is
	// incomplete in the input.
	Unknown []string
}

// Found reports whether the node is proven to differ.
func (d Drift) Found() bool { return len(d.Labels) > 0 || len(d.Taints) > 0 || d.Zoneless }

// String lists what the node lacks, as in "label role=web, taint gpu=true:NoSchedule".
func (d Drift) String() string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(d.Labels)) {
		part := "label " + key + "=" + d.Labels[key]
		if has, ok := d.Node.Labels[key]; ok {
			part += " (it has " + key + "=" + has + ")"
		}
		parts = append(parts, part)
	}
	for _, taint := range d.Taints {
		parts = append(parts, "taint "+taint.ToString())
	}
	if d.Zoneless {
		part := "an availability zone"
		if key, has := d.Node.zone(); has != "" {
			part += " (it has " + key + "=" + has + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

// uninitializedTaint is on a new node until the cloud provider has given it its zone.
const uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// Compare checks a node against its pool. Extra labels and taints on the node are ignored.
func Compare(p Pool, n Node) Drift {
	d := Drift{Node: n, Pool: p}
	for key, want := range p.Labels {
		switch has, ok := n.Labels[key]; {
		case ok && has == want:
		case !ok && n.mayHaveLabel(key):
			d.Unknown = append(d.Unknown, "label "+key)
		default:
			if d.Labels == nil {
				d.Labels = map[string]string{}
			}
			d.Labels[key] = want
		}
	}
	for _, want := range p.Taints {
		has := slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&want) && t.Value == want.Value })
		switch {
		case has || IsStartupTaint(want.Key): // its agent is meant to remove it
		case n.TaintsPartial:
			d.Unknown = append(d.Unknown, "taint "+want.Key)
		default:
			d.Taints = append(d.Taints, want)
		}
	}
	switch key, zone := n.zone(); {
	case len(p.Zones) == 0:
	case zone != "":
		d.Zoneless = isNumber(zone)
	case slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.Key == uninitializedTaint }):
	case n.mayHaveLabel(key) || n.TaintsPartial:
		d.Unknown = append(d.Unknown, "label "+key)
	default:
		d.Zoneless = true
	}
	slices.Sort(d.Unknown)
	return d
}

// Drifts returns the nodes that differ from their pools, all of one cluster. It leaves
// out nodes that are being deleted and pools that are being changed.
func Drifts(pools []Pool, nodes []Node) []Drift {
	var drifts []Drift
	for _, n := range nodes {
		i := slices.IndexFunc(pools, func(p Pool) bool { return p.Owns(n) })
		if i < 0 || n.Deleting || pools[i].Changing() {
			continue
		}
		if d := Compare(pools[i], n); d.Found() {
			drifts = append(drifts, d)
		}
	}
	return drifts
}

// CiliumTaint keeps pods off a node until Cilium manages its network.
const CiliumTaint = "node.cilium.io/agent-not-ready"

// IsStartupTaint reports whether an agent removes taints of this key once it is ready.
func IsStartupTaint(key string) bool {
	return strings.HasSuffix(key, "/agent-not-ready") || key == "cni.istio.io/not-ready" ||
		strings.HasSuffix(key, "/cilium-agent-not-ready") ||
		strings.HasPrefix(key, "startup-taint.cluster-autoscaler.kubernetes.io/") ||
		strings.HasPrefix(key, "ignore-taint.cluster-autoscaler.kubernetes.io/")
}
