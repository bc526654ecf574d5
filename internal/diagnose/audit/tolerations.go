package audit

import (
	"cmp"
	"slices"

	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/diagnose/inventory"
)

// tolerations judges what a webhook needs before it can answer: the workloads
// behind its Service, and the jobs that make its certificate.
func (a *auditor) tolerations() {
	// One pool, from az aks nodepool show, says nothing of the others.
	pools := a.Pools
	if !a.Whole(inventory.AgentPools) {
		pools = nil
	}
	// Nor does one node.
	bites := (len(pools) > 0 || a.Whole("Node")) && hazards.SystemOnly(a.Nodes, pools)
	done := make([]bool, len(a.Workloads))
	for _, hook := range a.Webhooks {
		if hook.Service == "" {
			continue
		}
		services := slices.DeleteFunc(slices.Clone(a.Services), func(s hazards.Service) bool { return !s.Serves(hook) })
		for i := range services {
			services[i].Namespace = cmp.Or(services[i].Namespace, hook.Namespace)
		}
		served := false
		for i, w := range a.Workloads {
			role := "looks after the certificate of"
			if slices.ContainsFunc(services, func(s hazards.Service) bool { return s.Selects(w) }) {
				served, role = true, "serves"
			} else if !w.SetsUp(hook) {
				continue
			}
			if !done[i] {
				done[i] = true
				a.toleration(w, role+" webhook "+hook.Name, bites)
			}
		}
		// A Service without a selector has endpoints that are kept by hand.
		if name := object("Service", hook.Namespace, hook.Service); len(services) == 0 {
			a.skip(BootstrapToleration, hook.Source, name, "a webhook is called through it, and it is not in the input", "the Service and the workload behind it")
		} else if !served && len(services[0].Selector) > 0 {
			a.skip(BootstrapToleration, hook.Source, name, "a webhook is called through it, and no workload in the input has the labels that it selects", "the workload behind it")
		}
	}
}

func (a *auditor) toleration(w hazards.Workload, role string, bites bool) {
	name := object(w.Kind, w.Namespace, w.Name)
	if w.Tolerates(hazards.CriticalAddonsOnly) {
		a.judged(BootstrapToleration)
		return
	}
	if w.Open != "" {
		a.skip(BootstrapToleration, w.Source, name, "its tolerations hold the placeholder "+w.Open, supplyRendered)
		return
	}
	severity, harm := Warning, "In a cluster whose only pool is a tainted system pool, its pods stay Pending and the webhook never starts."
	if bites {
		severity, harm = Error, "Every node here has that taint, so its pods stay Pending and the webhook cannot work."
	}
	a.judged(BootstrapToleration)
	a.find(BootstrapToleration, severity, w.Source, name,
		"It "+role+" and does not tolerate CriticalAddonsOnly. "+harm,
		"Add the toleration {key: CriticalAddonsOnly, operator: Exists} to its pod template.")
}
