package hazards

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Webhook is one entry of a webhook configuration.
type Webhook struct {
	Source
	Configuration string
	Name          string
	Mutating      bool
	// FailsOpen is failurePolicy: Ignore.
	FailsOpen bool
	Rules     []admissionv1.RuleWithOperations
	// Service is empty for a webhook that is called by URL.
	Namespace, Service string
	// The selectors hold their matchLabels as terms too.
	NamespaceSelector, ObjectSelector []metav1.LabelSelectorRequirement
	// Conditional says that it has matchConditions, or selectors that are not rendered yet.
	Conditional bool
	// Placeholder is an unrendered placeholder in its rules or its failure policy, or "".
	Placeholder string
}

// Reach is how a webhook's rules match a resource.
type Reach int

// A wildcard matches every resource, so it does not show what the webhook is meant for.
const (
	Unreached Reach = iota
	ByWildcard
	ByName
)

// Reaches reports whether the webhook is called for an operation on a resource.
func (w Webhook) Reaches(group, resource string, operation admissionv1.OperationType) Reach {
	reach := Unreached
	for _, rule := range w.Rules {
		switch {
		case !hasOrAll(rule.APIGroups, group) || !hasOrAll(rule.Operations, operation):
		case group == "" && resource == "nodes" && rule.Scope != nil && *rule.Scope == admissionv1.NamespacedScope:
		case group == "" && resource == "pods" && rule.Scope != nil && *rule.Scope == admissionv1.ClusterScope:
		case slices.Contains(rule.Resources, resource) || slices.Contains(rule.Resources, resource+"/*"):
			return ByName
		case hasOrAll(rule.Resources, "*/*"):
			reach = ByWildcard
		}
	}
	return reach
}

func hasOrAll[T ~string](list []T, want T) bool {
	return slices.Contains(list, want) || slices.Contains(list, "*")
}

// Defaults reports whether one of the webhooks is Cluster API's defaulting webhook for the kind.
func Defaults(webhooks []Webhook, kind string) bool {
	return slices.ContainsFunc(webhooks, func(w Webhook) bool {
		return w.Mutating && w.Reaches(ClusterAPIGroup, strings.ToLower(kind)+"s", admissionv1.Create) == ByName
	})
}

// IsKubeMod reports whether the webhook is the one that applies ModRules.
func (w Webhook) IsKubeMod() bool { return w.Name == "dragnet.kubemod.io" }

// KubeModNamespace is the only namespace whose ModRules apply to Nodes.
const KubeModNamespace = "kubemod-system"

// ModRule is a KubeMod rule that adds a startup taint.
type ModRule struct {
	Source
	Namespace, Name string
	// Taint is the key that it adds.
	Taint string
	// Idempotent says that it skips a node that already has the taint.
	Idempotent bool
	// Operations is empty where the rule applies to all that its webhook sees.
	Operations []string
}

// TaintWebhook describes the risks of a webhook that may be the one that taints new nodes.
type TaintWebhook struct {
	Webhook
	// Rule is the ModRule that it applies to nodes, if one is known.
	Rule *ModRule
	// OnUpdate means that it can put the taint back in the same request that removes it.
	OnUpdate bool
	// Skippable means that, while it is down, nodes join without the taint and nothing reports it.
	Skippable bool
}

// TaintWebhooks judges the mutating webhooks that are meant for nodes: those that
// name them, and KubeMod's once a rule gives it a taint to add.
func TaintWebhooks(webhooks []Webhook, rules []ModRule) []TaintWebhook {
	var judged []TaintWebhook
	for _, w := range webhooks {
		t := TaintWebhook{Webhook: w}
		if i := slices.IndexFunc(rules, func(r ModRule) bool { return compatible(r.Namespace, KubeModNamespace) }); i >= 0 && w.IsKubeMod() {
			t.Rule = &rules[i]
		}
		create, update := w.Reaches("", "nodes", admissionv1.Create), w.Reaches("", "nodes", admissionv1.Update)
		reach := max(create, update)
		// AKS runs a node webhook of its own, which users can neither change nor use for this.
		if !w.Mutating || strings.HasSuffix(w.Name, ".azmk8s.io") || reach == Unreached || reach == ByWildcard && t.Rule == nil {
			continue
		}
		t.OnUpdate = update != Unreached && (t.Rule == nil || len(t.Rule.Operations) == 0 || slices.Contains(t.Rule.Operations, "UPDATE"))
		t.Skippable = create != Unreached && w.FailsOpen
		judged = append(judged, t)
	}
	return judged
}
