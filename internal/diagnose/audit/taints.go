package audit

import (
	"fmt"
	"slices"

	"github.com/relapse/relapse/internal/diagnose/hazards"
)

const taintOnCreate = "a mutating webhook that acts on the CREATE of nodes alone, with failurePolicy: Fail"

func (a *auditor) startupTaints() {
	agentReady := map[string]bool{}
	for _, s := range hazards.Startups(a.Nodes, a.Pods) {
		agentReady[s.Node.Name] = s.AgentReady
		a.judged(StartupTaint)
		if len(s.Unmanaged) > 0 {
			a.find(StartupTaint, Error, s.Node.Source, "Node "+s.Node.Name,
				fmt.Sprintf("Cilium has not come up here, yet the node lacks %s and runs %s. Pods that start before Cilium stay outside its network and its policies.", hazards.CiliumTaint, firstFew(s.Unmanaged)),
				"Restart those pods once the agent is ready. Give new nodes the taint through "+taintOnCreate+".")
		}
	}

	// A tainted node counts as stuck only if there is evidence that the taint will not be removed.
	var stuck []string
	var waiting groups[missingInput]
	held := map[string][]string{}
	for _, n := range a.Nodes {
		taint, tainted := hazards.StartupTaint(n.Taints)
		if !tainted {
			continue
		}
		pools := a.poolsOf(n)
		switch {
		case slices.ContainsFunc(pools, func(p hazards.Pool) bool { t, _ := hazards.StartupTaint(p.Taints); return t.Key == taint.Key }):
			held[pools[0].Name] = append(held[pools[0].Name], n.Name)
		case agentReady[n.Name] || n.CiliumWasUp || slices.ContainsFunc(a.ModRules, func(r hazards.ModRule) bool { return r.Taint == taint.Key }):
			stuck = append(stuck, n.Name)
			fallthrough
		default:
			if len(pools) == 0 && n.PoolName() != "" {
				waiting.add(missingInput{"it has the taint " + taint.Key + ", which is never removed if its pool declares it", supplyPools}, n.Source, n.Name)
			}
		}
	}
	a.skipAll(StartupTaint, "Node", waiting)
	a.poolTaints(held)
	a.taintWebhooks(stuck)
	a.modRules()
}

func (a *auditor) poolTaints(held map[string][]string) {
	for _, p := range a.Pools {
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
		a.judged(StartupTaint)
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
		a.judged(StartupTaint)
		if r.Namespace != "" && r.Namespace != hazards.KubeModNamespace {
			a.find(StartupTaint, Warning, r.Source, name,
				"Only rules in "+hazards.KubeModNamespace+" apply to nodes, so this one never adds "+r.Taint+".", "Move it to "+hazards.KubeModNamespace+".")
			continue
		}
		if !r.Idempotent {
			a.find(StartupTaint, Warning, r.Source, name,
				"It appends "+r.Taint+" even to a node that has it, and the API server refuses a node with the same taint twice.",
				"Add a match on $.spec.taints[*].key with negate: true.")
		}
		switch i := slices.IndexFunc(a.Webhooks, hazards.Webhook.IsKubeMod); {
		case i < 0:
			a.skip(StartupTaint, r.Source, name, "KubeMod's webhook, which decides when the rule applies, is not in the input", "KubeMod's bundle, or kubectl get mutatingwebhookconfigurations -o json")
		case a.Webhooks[i].Placeholder == "" && a.Webhooks[i].Reaches("", "nodes", "CREATE") == hazards.Unreached:
			a.find(StartupTaint, Warning, r.Source, name,
				"KubeMod's webhook is not called when a node is created, so nodes join without "+r.Taint+".", "Add CREATE of nodes to the rules of "+a.Webhooks[i].Name+".")
		}
	}
}
