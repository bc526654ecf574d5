package audit

import (
	"cmp"
	"slices"

	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/diagnose/inventory"
)

// tolerations checks that the pods a webhook depends on can run on a tainted system
// pool: the workloads behind its Service, and the Jobs that create its certificate.
func (a *auditor) tolerations() {
	// Use the pools only if the input lists all of them: az aks nodepool show gives just one.
	pools := a.Pools
	if !a.Whole(inventory.AgentPools) {
		pools = nil
	}
	// Likewise, the nodes count only if the input lists all of them.
	allNodesTainted := (len(pools) > 0 || a.Whole("Node")) && hazards.SystemOnly(a.Nodes, pools)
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
			role := "manages the certificate of"
			if slices.ContainsFunc(services, func(s hazards.Service) bool { return s.Selects(w) }) {
				served, role = true, "serves"
			} else if !w.SetsUp(hook) {
				continue
			}
			if !done[i] {
				done[i] = true
				a.toleration(w, role+" webhook "+hook.Name, allNodesTainted)
			}
		}
		// A Service without a selector has endpoints that are managed manually.
		if name := object("Service", hook.Namespace, hook.Service); len(services) == 0 {
			a.skip(BootstrapToleration, hook.Source, name, "a webhook is called through it, and it is not in the input", "the Service and the workload behind it")
		} else if !served && len(services[0].Selector) > 0 {
			a.skip(BootstrapToleration, hook.Source, name, "a webhook is called through it, and no workload in the input has the labels that it selects", "the workload behind it")
		}
	}
}

func (a *auditor) toleration(w hazards.Workload, role string, allNodesTainted bool) {
	name := object(w.Kind, w.Namespace, w.Name)
	if w.Tolerates(hazards.CriticalAddonsOnly) {
		a.judged(BootstrapToleration)
		return
	}
	if w.Placeholder != "" {
		a.skip(BootstrapToleration, w.Source, name, "its tolerations hold the placeholder "+w.Placeholder, supplyRendered)
		return
	}
	severity, harm := Warning, "In a cluster whose only pool is a tainted system pool, its pods stay Pending and the webhook never starts."
	if allNodesTainted {
		severity, harm = Error, "Every node here has that taint, so its pods stay Pending and the webhook cannot work."
	}
	a.judged(BootstrapToleration)
	a.find(BootstrapToleration, severity, w.Source, name,
		"It "+role+" and does not tolerate CriticalAddonsOnly. "+harm,
		"Add the toleration {key: CriticalAddonsOnly, operator: Exists} to its pod template.")
}
