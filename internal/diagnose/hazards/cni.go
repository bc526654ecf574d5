package hazards

import (
	"regexp"
	"slices"
	"time"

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

var startupKey = regexp.MustCompile(`(?i)(^|[/.-])(not-?ready|unready|uninitiali[sz]ed|unregistered|startup-?taint)($|[/.-])|/startup$|^(readiness\.k8s\.io|nidhogg\.uswitch\.com)/`)

// ComesOffAtStartup reports whether a key is that of a taint which a node has only while it
// starts. It adds to IsStartupTaint those of Kubernetes, of Karpenter, and any named like them.
func ComesOffAtStartup(key string) bool { return IsStartupTaint(key) || startupKey.MatchString(key) }

// HeldBy returns the start-up taints that keep pods off the node. declared are the
// startupTaints of its NodePool, which may have any key.
func (n Node) HeldBy(declared []corev1.Taint) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(n.Taints), func(t corev1.Taint) bool {
		// Kubernetes also gives this one to any node that stops being Ready.
		ordinary := t.Key == corev1.TaintNodeNotReady && n.ReadyFor() < StuckAfter
		return ordinary || t.Effect == corev1.TaintEffectPreferNoSchedule ||
			!ComesOffAtStartup(t.Key) && !slices.ContainsFunc(declared, func(d corev1.Taint) bool { return d.Key == t.Key })
	})
}

// ReadyFor is how long the node had been Ready at its last heartbeat, or 0 if that is not known.
func (n Node) ReadyFor() time.Duration {
	if n.ReadySince.IsZero() || n.Heartbeat.IsZero() {
		return 0
	}
	return n.Heartbeat.Sub(n.ReadySince)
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
