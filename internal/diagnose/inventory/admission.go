package inventory

import (
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

func (r reader) webhooks(v document.Value, apiVersion, kind string) {
	for entry := range v.Get("webhooks").Items() {
		service, policy := entry.Get("clientConfig", "service"), entry.Get("failurePolicy")
		w := hazards.Webhook{
			Source: r.at(first(entry.Get("name"), entry)), Configuration: v.Get("metadata", "name").Text(), Name: entry.Get("name").Text(),
			Mutating: strings.HasPrefix(kind, "Mutating"), Namespace: service.Get("namespace").Text(), Service: service.Get("name").Text(),
			// Before v1 the default was to fail open.
			FailsOpen:   policy.Text() == "Ignore" || !policy.IsSet() && strings.HasSuffix(apiVersion, "/v1beta1"),
			Placeholder: placeholderIn(entry.Get("rules"), policy),

			NamespaceSelector: selectorTerms(entry.Get("namespaceSelector")), ObjectSelector: selectorTerms(entry.Get("objectSelector")),
			Conditional: firstItem(entry.Get("matchConditions")).Exists() || placeholderIn(entry.Get("namespaceSelector"), entry.Get("objectSelector")) != "",
		}
		for written := range entry.Get("rules").Items() {
			scope := admissionv1.ScopeType(written.Get("scope").Text())
			rule := admissionv1.RuleWithOperations{Rule: admissionv1.Rule{
				APIGroups: written.Get("apiGroups").Texts(), Resources: written.Get("resources").Texts(), Scope: &scope,
			}}
			for _, operation := range written.Get("operations").Texts() {
				rule.Operations = append(rule.Operations, admissionv1.OperationType(operation))
			}
			w.Rules = append(w.Rules, rule)
		}
		r.Webhooks = append(r.Webhooks, w)
	}
}

func selectorTerms(selector document.Value) []metav1.LabelSelectorRequirement {
	var terms []metav1.LabelSelectorRequirement
	for key, value := range selector.Get("matchLabels").Fields() {
		terms = append(terms, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value.Text()}})
	}
	for term := range selector.Get("matchExpressions").Items() {
		terms = append(terms, metav1.LabelSelectorRequirement{
			Key: term.Get("key").Text(), Operator: metav1.LabelSelectorOperator(term.Get("operator").Text()), Values: term.Get("values").Texts(),
		})
	}
	return terms
}

// nodeTerms joins a pod's node selector to each term of its required affinity. It leaves
// out what is not rendered yet, which may select any node.
func nodeTerms(pod document.Value) [][]corev1.NodeSelectorRequirement {
	selector := pod.Get("nodeSelector")
	affinity := pod.Get("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
	if placeholderIn(selector, affinity) != "" {
		return nil
	}
	var always []corev1.NodeSelectorRequirement
	for key, value := range selector.Fields() {
		always = append(always, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value.Text()}})
	}
	var choices [][]corev1.NodeSelectorRequirement
	for choice := range affinity.Items() {
		terms := slices.Clone(always)
		for _, term := range selectorTerms(choice) {
			terms = append(terms, corev1.NodeSelectorRequirement{Key: term.Key, Operator: corev1.NodeSelectorOperator(term.Operator), Values: term.Values})
		}
		choices = append(choices, terms)
	}
	if choices == nil && always != nil {
		choices = append(choices, always)
	}
	return choices
}

func (r reader) service(v document.Value, _, _ string) {
	r.Services = append(r.Services, hazards.Service{
		Namespace: v.Get("metadata", "namespace").Text(), Name: v.Get("metadata", "name").Text(),
		Selector: v.Get("spec", "selector").TextMap(),
	})
}

func (r reader) workload(v document.Value, _, kind string) {
	meta := v.Get("metadata")
	template := first(v.Get("spec", "jobTemplate", "spec", "template"), v.Get("spec", "template"))
	if kind == "Pod" {
		template = v
	}
	replicas := v.Get("spec", "replicas")
	tolerations := template.Get("spec", "tolerations")
	w := hazards.Workload{
		Source: r.at(first(meta.Get("name"), v)), Kind: kind,
		Namespace: meta.Get("namespace").Text(), Name: first(meta.Get("name"), meta.Get("generateName")).Text(),
		PodLabels: template.Get("metadata", "labels").TextMap(), Placeholder: placeholderIn(tolerations),
		NodeTerms: nodeTerms(template.Get("spec")), Stored: meta.Get("uid").IsSet(),
		Idle: replicas.Text() == "0" || v.Get("spec", "suspend").Bool() || v.Get("status", "availableReplicas").Int() > 0,
	}
	// Helm waits for a hook only if it is a Job or a Pod.
	w.Hook = isInstallHook(v) && (kind == "Job" || kind == "Pod")
	// A kustomize patch names a workload but has too little of it to check.
	if !template.Get("spec").IsSet() || w.IsJob() && !stillNeeded(v) {
		return
	}
	// A Helm template that happens to parse may include its tolerations from anywhere.
	if action := template.Get("spec").Find(func(text string) bool { return strings.Contains(text, "{{-") }); w.Placeholder == "" {
		w.Placeholder = action.Text()
	}
	for t := range tolerations.Items() {
		w.Tolerations = append(w.Tolerations, corev1.Toleration{
			Key: t.Get("key").Text(), Operator: corev1.TolerationOperator(t.Get("operator").Text()),
			Value: t.Get("value").Text(), Effect: corev1.TaintEffect(t.Get("effect").Text()),
		})
	}
	for container := range template.Get("spec", "containers").Items() {
		if w.IsJob() {
			w.Words = append(w.Words, container.Get("name").Text(), container.Get("image").Text())
			w.Words = append(append(w.Words, container.Get("command").Texts()...), container.Get("args").Texts()...)
		}
	}
	r.Workloads = append(r.Workloads, w)
}

// stillNeeded is false for a Job that is done, one that a CronJob owns (the CronJob is
// checked instead), and a Helm hook that does not run on install or upgrade.
func stillNeeded(job document.Value) bool {
	return job.Get("status", "succeeded").Int() == 0 &&
		firstItem(job.Get("metadata", "ownerReferences")).Get("kind").Text() != "CronJob" &&
		(helmHook(job) == "" || isInstallHook(job))
}

func helmHook(v document.Value) string {
	return v.Get("metadata", "annotations", "helm.sh/hook").Text()
}

func isInstallHook(v document.Value) bool {
	hook := helmHook(v)
	return strings.Contains(hook, "install") || strings.Contains(hook, "upgrade")
}

var taintKey = regexp.MustCompile(`\bkey"?\s*:\s*["']?([^\s"',}]+)`)

func (r reader) modRule(v document.Value, _, _ string) {
	meta := v.Get("metadata")
	for patch := range v.Get("spec", "patch").Items() {
		// KubeMod takes the value as a string of YAML.
		key := taintKey.FindStringSubmatch(patch.Get("value").Text())
		if key == nil || !hazards.IsStartupTaint(key[1]) || patch.Get("op").Text() == "remove" || !strings.HasPrefix(patch.Get("path").Text(), "/spec/taints") {
			continue
		}
		rule := hazards.ModRule{
			Source: r.at(first(meta.Get("name"), v)), Namespace: meta.Get("namespace").Text(), Name: meta.Get("name").Text(),
			Taint: key[1], Operations: v.Get("spec", "admissionOperations").Texts(),
			Idempotent: patch.Get("path").Text() == "/spec/taints",
		}
		for match := range v.Get("spec", "match").Items() {
			rule.Idempotent = rule.Idempotent || strings.Contains(match.Get("select").Text(), "taints")
		}
		r.ModRules = append(r.ModRules, rule)
	}
}
