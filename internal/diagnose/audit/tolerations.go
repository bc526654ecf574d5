package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/diagnose/inventory"
)

// hosts returns every kind of node that the cluster has or can make, or nil if the input
// does not show them all.
func (a *auditor) hosts() []hazards.Host {
	var pools []hazards.Pool
	// az aks nodepool show gives one pool, which says nothing of the others.
	if a.Whole(inventory.AgentPools) || a.Whole(string(hazards.FromCAPZ)) {
		pools = a.intendedPools()
	}
	if len(pools) == 0 && !a.Whole("Node") || a.makesUnknownNodes() {
		return nil
	}
	pools = slices.Concat(pools, a.NodePools)
	if slices.ContainsFunc(pools, func(p hazards.Pool) bool { return document.HasPlaceholder(fmt.Sprint(p.Labels, taintTexts(p.Taints))) }) {
		return nil
	}
	return hazards.Hosts(a.Nodes, pools, a.Workloads)
}

// intendedPools returns the AKS pools as they will be once any plan in the input is applied.
func (a *auditor) intendedPools() []hazards.Pool {
	return append(slices.DeleteFunc(slices.Clone(a.Pools), func(p hazards.Pool) bool { return p.Superseded }), a.PlannedPools...)
}

// makesUnknownNodes reports whether nodes are made on demand from a NodePool that is not in the input.
func (a *auditor) makesUnknownNodes() bool {
	return a.Lacks(inventory.NodePools) || !a.Whole(inventory.NodePools) && (a.OnDemand ||
		slices.ContainsFunc(a.Nodes, func(n hazards.Node) bool { return n.KarpenterPool() != "" && len(a.nodePoolsOf(n)) == 0 }))
}

// tolerations checks that an install can run. Any workload must fit one of the cluster's
// nodes. What a webhook depends on should also run on a tainted system pool.
func (a *auditor) tolerations() {
	hosts, roles := a.hosts(), a.webhookRoles()
	for i, w := range a.Workloads {
		if roles[i] != "" {
			a.toleration(w, roles[i], hosts)
		} else if len(hosts) > 0 && !w.Idle && w.Kind != "DaemonSet" { // a DaemonSet may be meant for nodes that are not there
			a.fit(w, hosts)
		}
	}
}

// webhookRoles says, for each workload, what it does for a webhook, if anything.
func (a *auditor) webhookRoles() []string {
	roles := make([]string, len(a.Workloads))
	for _, hook := range a.Webhooks {
		if hook.Service == "" {
			continue
		}
		services, backends := a.backends(hook)
		for i, w := range a.Workloads {
			switch {
			case roles[i] != "":
			case slices.ContainsFunc(services, func(s hazards.Service) bool { return s.Selects(w) }):
				roles[i] = "serves webhook " + hook.Name
			case w.SetsUp(hook):
				roles[i] = "manages the certificate of webhook " + hook.Name
			case w.Hook && (w.Namespace == hook.Namespace || w.File != "" && w.File == hook.File):
				roles[i] = "is a hook that Helm waits for when it installs webhook " + hook.Name + ","
			}
		}
		// A Service without a selector has endpoints that are managed manually.
		if name := object("Service", hook.Namespace, hook.Service); len(services) == 0 {
			a.skip(BootstrapToleration, hook.Source, name, "a webhook is called through it, and it is not in the input", "the Service and the workload behind it")
		} else if len(backends) == 0 && len(services[0].Selector) > 0 {
			a.skip(BootstrapToleration, hook.Source, name, "a webhook is called through it, and no workload in the input has the labels that it selects", "the workload behind it")
		}
	}
	return roles
}

func (a *auditor) toleration(w hazards.Workload, role string, hosts []hazards.Host) {
	name, obstacles := object(w.Kind, w.Namespace, w.Name), w.Obstacles(hosts)
	switch {
	case len(obstacles) == 0 && w.Tolerates(hazards.CriticalAddonsOnly):
	case w.Placeholder != "":
		a.skip(BootstrapToleration, w.Source, name, "its tolerations hold the placeholder "+w.Placeholder, supplyRendered)
		return
	case len(obstacles) > 0:
		a.find(BootstrapToleration, Error, w.Source, name,
			"It "+role+" and fits no node here, because of "+firstFew(obstacles)+". Its pods stay Pending, so the webhook cannot work.", fitFix(obstacles))
	default:
		a.find(BootstrapToleration, Warning, w.Source, name,
			"It "+role+" and does not tolerate CriticalAddonsOnly. In a cluster whose only pool is a tainted system pool, its pods stay Pending and the webhook never starts.",
			tolerateSystemPool)
	}
	a.judged(BootstrapToleration)
}

// fit checks a workload on which no webhook depends.
func (a *auditor) fit(w hazards.Workload, hosts []hazards.Host) {
	name, obstacles := object(w.Kind, w.Namespace, w.Name), w.Obstacles(hosts)
	if len(obstacles) > 0 && w.Placeholder != "" {
		a.skip(BootstrapToleration, w.Source, name, "its tolerations hold the placeholder "+w.Placeholder, supplyRendered)
		return
	}
	if a.judged(BootstrapToleration); len(obstacles) == 0 {
		return
	}
	f := Finding{
		Rule: BootstrapToleration, Severity: Error, Object: name, Place: Place(w.Source), Scenario: "nodes-addon-toleration",
		Message: "It fits no node here, because of " + firstFew(obstacles) + ". Its pods stay Pending.", Fix: fitFix(obstacles),
	}
	if w.Hook {
		f.Message += " It is a hook that Helm waits for, so the install times out."
	} else if w.Stored || w.IsJob() { // no install waits for it
		f.Severity = Warning
	}
	a.add(f)
}

const tolerateSystemPool = "Add the toleration {key: CriticalAddonsOnly, operator: Exists} to its pod template."

func fitFix(obstacles []string) string {
	if len(obstacles) == 1 && strings.Contains(obstacles[0], hazards.CriticalAddonsOnly.Key) {
		return tolerateSystemPool
	}
	return "Give it the tolerations and the node selector of one of the pools, or add a pool that it fits."
}
