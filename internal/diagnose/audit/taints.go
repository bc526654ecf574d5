package audit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/relapse/relapse/internal/diagnose/hazards"
)

const taintOnCreate = "a mutating webhook that acts on the CREATE of nodes alone, with failurePolicy: Fail and the system pool exempt"

func (a *auditor) startupTaints() {
	startups := map[string]hazards.Startup{}
	for _, s := range hazards.Startups(a.Nodes, a.Pods) {
		startups[s.Node.Name] = s
	}
	// suspects are the nodes whose taint a webhook may be putting back.
	var suspects []string
	var waiting groups[missingInput]
	held := map[string][]string{}
	for _, n := range a.Nodes {
		pools := append(a.poolsOf(n), a.nodePoolsOf(n)...)
		var declared []corev1.Taint
		for _, p := range pools {
			declared = append(declared, p.StartupTaints...)
		}
		startup, hasAgent := startups[n.Name]
		taints := n.HeldBy(declared)
		if len(taints) == 0 {
			if hasAgent {
				a.unmanagedPods(startup)
			}
			continue
		}
		if i := slices.IndexFunc(pools, func(p hazards.Pool) bool { return keepsTaint(p, taints) }); i >= 0 {
			held[pools[i].Name] = append(held[pools[i].Name], n.Name)
			continue
		}
		if taint, ours := hazards.StartupTaint(taints); ours && (startup.AgentReady || n.CiliumWasUp || slices.ContainsFunc(a.ModRules, func(r hazards.ModRule) bool { return r.Taint == taint.Key })) {
			suspects = append(suspects, n.Name)
		}
		switch reason := "it has the taint " + taints[0].Key; {
		case n.ReadyFor() >= hazards.StuckAfter && !n.Deleting:
			a.stuckNode(n, taints)
		case len(pools) == 0 && n.PoolName() != "":
			waiting.add(missingInput{reason + ", which is never removed if its pool declares it", supplyPools}, n.Source, n.Name)
		default:
			waiting.add(missingInput{reason + ", and the input does not show that it has been Ready for long", supplyNodes + ", a quarter of an hour after it is Ready"}, n.Source, n.Name)
		}
	}
	a.skipAll(StartupTaint, "Node", waiting)
	a.poolTaints(held)
	a.taintWebhooks(suspects)
	a.modRules()
}

// keepsTaint reports whether an AKS pool declares one of the start-up taints, and will go on doing so.
func keepsTaint(p hazards.Pool, taints []corev1.Taint) bool {
	declared, found := hazards.StartupTaint(p.Taints)
	return found && !p.Superseded && p.Origin != hazards.FromKarpenter && slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.Key == declared.Key })
}

func (a *auditor) unmanagedPods(s hazards.Startup) {
	if !s.AgentReady && (s.Node.TaintsPartial || s.Node.StatusUnknown) {
		a.skip(StartupTaint, s.Node.Source, "Node "+s.Node.Name, "Cilium's agent is not ready there, and the node's taints or conditions are not in the input", supplyNodes)
		return
	}
	if a.judged(StartupTaint); len(s.Unmanaged) > 0 {
		a.find(StartupTaint, Error, s.Node.Source, "Node "+s.Node.Name,
			fmt.Sprintf("Cilium has not come up here, yet the node lacks %s and runs %s. Pods that start before Cilium stay outside its network and its policies.", hazards.CiliumTaint, firstFew(s.Unmanaged)),
			"Restart those pods once the agent is ready. Give new nodes the taint through "+taintOnCreate+".")
	}
}

func taintTexts(taints []corev1.Taint) (texts []string) {
	for _, t := range taints {
		texts = append(texts, t.ToString())
	}
	return texts
}

func (a *auditor) stuckNode(n hazards.Node, taints []corev1.Taint) {
	agent := ""
	if n.CiliumWasUp {
		agent = " Cilium is up there."
	}
	a.judged(StartupTaint)
	a.add(Finding{
		Rule: StartupTaint, Severity: Error, Object: "Node " + n.Name, Place: Place(n.Source), Scenario: "nodes-startup-taint-returns",
		Message: "It has been Ready for " + duration.HumanDuration(n.ReadyFor()) + " and still has the start-up taint " + firstFew(taintTexts(taints)) + ", so it accepts no ordinary pods." + agent,
		Fix:     "See in the log of the taint's agent or operator whether the removal is refused or undone. Once the agent works, remove the taint with kubectl taint, or replace the node.",
	})
}

func (a *auditor) poolTaints(held map[string][]string) {
	for _, p := range a.intendedPools() {
		taint, declared := hazards.StartupTaint(p.Taints)
		if !declared {
			continue
		}
		severity, now := Warning, ""
		if nodes := held[p.Name]; len(nodes) > 0 {
			severity, now = Error, " It is still on "+firstFew(nodes)+"."
		}
		a.judged(StartupTaint)
		a.find(StartupTaint, severity, p.Source, "pool "+p.Name,
			"It declares "+taint.ToString()+", which an agent is meant to remove. AKS refuses the removal of a pool's taint, so its nodes never accept pods."+now,
			"Take the taint off the pool, and add it through "+taintOnCreate+".")
	}
	for _, p := range a.PlannedPools {
		if p.Partial {
			a.skip(StartupTaint, p.Source, "pool "+p.Name, "its taints are known only after the apply", "")
		} else if _, declared := hazards.StartupTaint(p.Taints); !declared {
			a.judged(StartupTaint)
		}
	}
	for _, p := range a.NodePools {
		if taint, declared := hazards.StartupTaint(p.Taints); declared {
			a.judged(StartupTaint)
			a.find(StartupTaint, Warning, p.Source, poolName(p),
				"It has "+taint.ToString()+" under taints. Karpenter takes those to be permanent, and makes no node for a pod that does not tolerate them.", "Move it to startupTaints.")
		}
	}
}

func (a *auditor) taintWebhooks(stuck []string) {
	for _, w := range a.Webhooks {
		if w.Mutating && w.Placeholder != "" {
			a.skip(StartupTaint, w.Source, "webhook "+w.Name, "its rules or its failure policy hold the placeholder "+w.Placeholder, supplyRendered)
		}
	}
	for _, w := range hazards.TaintWebhooks(a.Webhooks, a.ModRules) {
		name := "webhook " + w.Name + " of " + mutatingKind + " " + w.Configuration
		premise := "If it adds a startup taint, "
		if w.Rule != nil {
			premise = "ModRule " + w.Rule.Name + " has it add " + w.Rule.Taint + ", so "
		}
		if w.Placeholder == "" || w.OnUpdate || w.Skippable {
			a.judged(StartupTaint)
		}
		if w.OnUpdate {
			severity, now := Warning, ""
			if len(stuck) > 0 {
				severity, now = Error, " The taint is still on "+firstFew(stuck)+"."
			}
			a.find(StartupTaint, severity, w.Source, name,
				"It mutates nodes on UPDATE. "+premise+"it puts the taint back in the same request that removes it, and the node never accepts pods."+now,
				"For nodes, limit its operations to CREATE.")
		}
		if w.Skippable {
			a.find(StartupTaint, Warning, w.Source, name,
				"It mutates new nodes with failurePolicy Ignore. "+premise+"nodes that join while it is down do not get the taint, and nothing reports it.",
				"Set failurePolicy: Fail on a webhook for nodes alone, and run it where it needs no new node to start.")
		}
	}
}

func (a *auditor) modRules() {
	for _, r := range a.ModRules {
		name := object("ModRule", r.Namespace, r.Name)
		misplaced, i := r.Namespace != "" && r.Namespace != hazards.KubeModNamespace, slices.IndexFunc(a.Webhooks, hazards.Webhook.IsKubeMod)
		if misplaced || !r.Idempotent || i >= 0 {
			a.judged(StartupTaint)
		}
		if misplaced {
			a.find(StartupTaint, Warning, r.Source, name,
				"Only rules in "+hazards.KubeModNamespace+" apply to nodes, so this one never adds "+r.Taint+".", "Move it to "+hazards.KubeModNamespace+".")
			continue
		}
		if !r.Idempotent {
			a.find(StartupTaint, Warning, r.Source, name,
				"It appends "+r.Taint+" even to a node that has it, and the API server refuses a node with the same taint twice.",
				"Add a match on $.spec.taints[*].key with negate: true.")
		}
		switch {
		case i < 0:
			a.skip(StartupTaint, r.Source, name, "KubeMod's webhook, which decides when the rule applies, is not in the input", "KubeMod's bundle, or kubectl get mutatingwebhookconfigurations -o json")
		case a.Webhooks[i].Placeholder == "" && a.Webhooks[i].Reaches("", "nodes", "CREATE") == hazards.Unreached:
			a.find(StartupTaint, Warning, r.Source, name,
				"KubeMod's webhook is not called when a node is created, so nodes join without "+r.Taint+".", "Add CREATE of nodes to the rules of "+a.Webhooks[i].Name+".")
		}
	}
}
