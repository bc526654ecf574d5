package hazards

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/relapse/relapse/internal/kube/taint"
)

// Node is what the detectors need of a Kubernetes Node.
type Node struct {
	Source
	Name            string
	Labels          map[string]string
	Taints          []corev1.Taint
	ProviderID      string
	KubeletVersion  string
	Unschedulable   bool
	Deleting        bool
	VolumesInUse    []string
	VolumesAttached []string
	// CiliumWasUp says that Cilium has reported the node's network as working.
	CiliumWasUp bool
	// ReadySince and Heartbeat come from the Ready condition, and are zero unless it is true.
	ReadySince, Heartbeat time.Time
	// PoolHash is the hash of the Karpenter NodePool when it made the node.
	PoolHash string

	// These mark parts that are cut off in pasted or trimmed output. What is missing
	// from them is unknown, not absent.
	LabelsPartial bool
	TaintsPartial bool
	StatusUnknown bool
	// LabelsUpTo is the last key of a truncated, sorted label list. A missing key that
	// sorts before it is known to be absent.
	LabelsUpTo string
}

// VM returns the scale set instance behind the node, by provider id or by name.
func (n Node) VM() (VM, bool) {
	if n.ProviderID != "" {
		return ParseVM(n.ProviderID)
	}
	return ParseNodeName(n.Name)
}

// mayHaveLabel reports whether a label that is not there may have been cut off.
func (n Node) mayHaveLabel(key string) bool { return n.LabelsPartial && key > n.LabelsUpTo }

// zone returns the node's zone label. Before Kubernetes 1.17 it had only its beta name.
func (n Node) zone() (key, value string) {
	key = corev1.LabelTopologyZone
	if n.Labels[key] == "" && n.Labels[corev1.LabelFailureDomainBetaZone] != "" {
		key = corev1.LabelFailureDomainBetaZone
	}
	return key, n.Labels[key]
}

var (
	// Scale sets, availability sets and pools of plain VMs, in that order.
	linuxPool       = regexp.MustCompile(`^aks-([a-z][a-z0-9]{0,11})-[0-9]{8}-(vmss([0-9a-z]{6})?|[0-9]+|vms[0-9]+)$`)
	windowsScaleSet = regexp.MustCompile(`^aks([a-z][a-z0-9]{0,5})$`)
)

const (
	poolLabel = "kubernetes.azure.com/agentpool"
	// KarpenterHash annotates a NodePool and its nodes with a hash of its template.
	KarpenterHash = "karpenter.sh/nodepool-hash"
)

// KarpenterPool returns the NodePool that made the node, or "". Karpenter makes no scale sets.
func (n Node) KarpenterPool() string {
	if _, onScaleSet := n.VM(); onScaleSet {
		return ""
	}
	return cmp.Or(n.Labels["karpenter.sh/nodepool"], n.Labels["karpenter.sh/provisioner-name"])
}

// PoolName finds the node's AKS pool, or returns "". The provider id and the name
// come before the labels, which can go missing or be changed.
func (n Node) PoolName() string {
	if vm, ok := ParseVM(n.ProviderID); ok {
		for _, form := range []*regexp.Regexp{linuxPool, windowsScaleSet} {
			if m := form.FindStringSubmatch(strings.ToLower(vm.ScaleSet)); m != nil {
				return m[1]
			}
		}
	}
	// A NodePool may give its nodes any label, agentpool included.
	if n.KarpenterPool() != "" {
		return ""
	}
	if m := linuxPool.FindStringSubmatch(strings.ToLower(n.Name)); m != nil {
		return m[1]
	}
	for _, key := range []string{poolLabel, "agentpool"} {
		if name := n.Labels[key]; name != "" {
			return name
		}
	}
	return ""
}

// ParseTaint reads a taint that was found in a cluster or a file, valid or not.
func ParseTaint(text string) corev1.Taint {
	found, _ := taint.Parse(strings.TrimSpace(text))
	return found
}
