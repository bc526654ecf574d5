package audit

import (
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/hazards"
)

// deadlocks finds the fail-closed webhooks that are asked to admit what they need in order to run.
func (a *auditor) deadlocks() {
	var nodes []hazards.Node
	if a.Whole("Node") {
		nodes = a.Nodes
	}
	for _, hook := range a.Webhooks {
		// One that is called by URL, or through a Service without a selector, runs outside the cluster.
		services, backends := a.backends(hook)
		outside := hook.Service == "" || len(services) > 0 && len(services[0].Selector) == 0
		if outside || !hook.GatesPodsOrNodes() {
			continue
		}
		name := "webhook " + hook.Name + " of " + configurationKind(hook) + " " + hook.Configuration
		if hook.Placeholder != "" {
			a.skip(WebhookDeadlock, hook.Source, name, "its rules or its failure policy hold the placeholder "+hook.Placeholder, supplyRendered)
			continue
		}
		d := hazards.JudgeDeadlock(hook, backends, a.Namespaces, nodes)
		switch worst := max(d.OwnPods, d.Nodes, d.SystemPods); {
		case worst == hazards.MaybeCalled && hook.Conditional:
			a.skip(WebhookDeadlock, hook.Source, name, "whether it can block its own recovery depends on matchConditions or a placeholder, which are not evaluated", "")
			continue
		case worst == hazards.MaybeCalled:
			a.skip(WebhookDeadlock, hook.Source, name, "whether it can block its own recovery depends on labels that are not in the input", "kubectl get namespaces -o json, and the workload behind it")
			continue
		case worst == hazards.Called:
			a.deadlock(hook, name, d)
		}
		a.judged(WebhookDeadlock)
	}
}

func configurationKind(hook hazards.Webhook) string {
	if hook.Mutating {
		return mutatingKind
	}
	return "ValidatingWebhookConfiguration"
}

func (a *auditor) deadlock(hook hazards.Webhook, name string, d hazards.Deadlock) {
	var blocked, fixes, scenarios []string
	for _, kind := range []struct {
		call                  hazards.Call
		what, fix, replayedBy string
	}{
		{d.OwnPods, "the CREATE of its own pods", "its own namespace with a namespaceSelector", "admission-webhook-blocks-own-pods"},
		{d.Nodes, "every new node", "the system pool's nodes with an objectSelector", "admission-webhook-blocks-nodes"},
		{d.SystemPods, "the CREATE of pods in kube-system, which a new node needs for its network", "kube-system with a namespaceSelector", "admission-webhook-blocks-system-pods"},
	} {
		if kind.call == hazards.Called {
			blocked, fixes, scenarios = append(blocked, kind.what), append(fixes, kind.fix), append(scenarios, kind.replayedBy)
		}
	}
	a.add(Finding{
		Rule: WebhookDeadlock, Severity: Warning, Object: name, Place: Place(hook.Source), Scenario: scenarios[0],
		Message: "It has failurePolicy Fail, and is called for " + strings.Join(blocked, ", and for ") + ". Once none of its pods is running, those requests are refused, so it may never come back.",
		Fix:     "Exempt " + strings.Join(fixes, ", and ") + ".",
	})
}

// backends returns the Services through which a webhook is called, and the workloads behind them.
func (a *auditor) backends(hook hazards.Webhook) (services []hazards.Service, workloads []hazards.Workload) {
	for _, s := range a.Services {
		if hook.Service != "" && s.Serves(hook) {
			if s.Namespace == "" {
				s.Namespace = hook.Namespace
			}
			services = append(services, s)
		}
	}
	for _, w := range a.Workloads {
		if slices.ContainsFunc(services, func(s hazards.Service) bool { return s.Selects(w) }) {
			workloads = append(workloads, w)
		}
	}
	return services, workloads
}
