package hazards

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Host is a node, or a pool's future node, as the scheduler sees it.
type Host struct {
	// Taints are those that keep pods off for good.
	Taints []corev1.Taint
	Labels map[string]string
	// mayHave reports whether a label that is not in Labels could be on the node.
	mayHave func(key string) bool
}

// Hosts returns the different kinds of node that the workloads could be given.
func Hosts(nodes []Node, pools []Pool, workloads []Workload) []Host {
	selected := map[string]bool{}
	for _, w := range workloads {
		for _, term := range slices.Concat(w.NodeTerms...) {
			selected[term.Key] = true
		}
	}
	var hosts []Host
	seen := map[string]bool{}
	for _, n := range nodes {
		host := Host{lasting(n.Taints), map[string]string{}, n.mayHaveLabel}
		for key, value := range n.Labels {
			if selected[key] {
				host.Labels[key] = value
			}
		}
		// Thousands of nodes are of a few kinds.
		if kind := fmt.Sprint(host.Taints, host.Labels, n.LabelsPartial, n.LabelsUpTo); !seen[kind] {
			seen[kind], hosts = true, append(hosts, host)
		}
	}
	for _, p := range pools {
		if !p.Empty {
			hosts = append(hosts, p.host())
		}
	}
	return hosts
}

func (p Pool) host() Host {
	labels := map[string]string{}
	if p.Origin != FromKarpenter {
		labels["agentpool"], labels[poolLabel] = p.Name, p.Name
	}
	if p.OS != "" {
		labels[corev1.LabelOSStable] = strings.ToLower(p.OS)
	}
	maps.Copy(labels, p.Labels)
	return Host{lasting(p.Taints), labels, func(key string) bool { return p.Partial || slices.Contains(p.ChosenLabels, key) }}
}

// lasting leaves out the taints that only state a preference, or that come and go.
func lasting(taints []corev1.Taint) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(taints), func(t corev1.Taint) bool {
		return t.Effect == corev1.TaintEffectPreferNoSchedule || ComesOffAtStartup(t.Key) || strings.HasPrefix(t.Key, "node.kubernetes.io/") ||
			strings.HasPrefix(t.Key, "karpenter.sh/disrupt") || t.Key == "ToBeDeletedByClusterAutoscaler"
	})
}

// Obstacles returns what keeps the workload off each host, or nil if it may fit one.
func (w Workload) Obstacles(hosts []Host) []string {
	found := map[string]bool{}
	for _, host := range hosts {
		i := slices.IndexFunc(host.Taints, func(t corev1.Taint) bool { return !w.Tolerates(t) })
		switch {
		case len(w.NodeTerms) > 0 && !slices.ContainsFunc(w.NodeTerms, host.mayMeet):
			found["its node selector or affinity"] = true
		case i >= 0:
			found["the taint "+host.Taints[i].ToString()] = true
		default:
			return nil
		}
	}
	return slices.Sorted(maps.Keys(found))
}

func (h Host) mayMeet(terms []corev1.NodeSelectorRequirement) bool {
	return !slices.ContainsFunc(terms, func(term corev1.NodeSelectorRequirement) bool {
		value, has := h.Labels[term.Key]
		if !has && (h.mayHave(term.Key) || setByPlatform(term.Key)) {
			return false
		}
		switch term.Operator {
		case corev1.NodeSelectorOpIn:
			return !has || !slices.Contains(term.Values, value)
		case corev1.NodeSelectorOpNotIn:
			return has && slices.Contains(term.Values, value)
		case corev1.NodeSelectorOpDoesNotExist:
			return has
		}
		return !has
	})
}

// setByPlatform reports whether a node may get the label although its pool does not declare it.
func setByPlatform(key string) bool {
	domain, _, prefixed := strings.Cut(key, "/")
	return !prefixed && slices.Contains([]string{"agentpool", "accelerator", "storageprofile", "storagetier"}, key) ||
		prefixed && slices.ContainsFunc([]string{"kubernetes.io", "k8s.io", "azure.com", "karpenter.sh", "nvidia.com"}, func(owner string) bool {
			return strings.HasSuffix(domain, owner)
		})
}
