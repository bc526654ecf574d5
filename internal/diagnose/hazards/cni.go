package hazards

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// CiliumIsUp is the reason that Cilium gives when it clears NetworkUnavailable.
const CiliumIsUp = "CiliumIsUp"

// StartupTaint returns the first of the taints that an agent is meant to remove.
func StartupTaint(taints []corev1.Taint) (corev1.Taint, bool) {
	i := slices.IndexFunc(taints, func(t corev1.Taint) bool { return IsStartupTaint(t.Key) })
	if i < 0 {
		return corev1.Taint{}, false
	}
	return taints[i], true
}

// Startup is how far Cilium has come on a node where it has an agent.
type Startup struct {
	Node       Node
	AgentReady bool
	// Unmanaged are the pods that got onto the node before Cilium ever worked there.
	Unmanaged []string
}

// Startups judges each node that has a Cilium agent. An agent that is merely
// restarting leaves no pod unmanaged, and the node's condition tells the two apart.
func Startups(nodes []Node, pods []Pod) []Startup {
	agentReady, running := map[string]bool{}, map[string][]string{}
	for _, p := range pods {
		switch {
		case p.Finished:
		case p.CiliumAgent:
			agentReady[p.Node] = agentReady[p.Node] || p.Ready
		case p.Running && !p.HostNetwork:
			running[p.Node] = append(running[p.Node], p.Name)
		}
	}
	var judged []Startup
	for _, n := range nodes {
		ready, hasAgent := agentReady[n.Name]
		if !hasAgent {
			continue
		}
		s := Startup{Node: n, AgentReady: ready}
		if _, tainted := StartupTaint(n.Taints); !ready && !tainted && !n.TaintsPartial && !n.StatusUnknown && !n.CiliumWasUp {
			s.Unmanaged = running[n.Name]
		}
		judged = append(judged, s)
	}
	return judged
}
