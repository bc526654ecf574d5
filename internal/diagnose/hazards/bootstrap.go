package hazards

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// CriticalAddonsOnly is the taint of a dedicated AKS system pool, which may be a new
// cluster's only pool.
var CriticalAddonsOnly = corev1.Taint{Key: "CriticalAddonsOnly", Value: "true", Effect: corev1.TaintEffectNoSchedule}

// Workload is anything that makes pods from a template.
type Workload struct {
	Source
	Kind, Namespace, Name string
	PodLabels             map[string]string
	Tolerations           []corev1.Toleration
	// Words are the images, commands and arguments of a Job or CronJob.
	Words []string
	// NodeTerms are its node selector and required affinity. A node must meet all of one list.
	NodeTerms [][]corev1.NodeSelectorRequirement
	// Hook says that Helm waits for it during an install or an upgrade.
	Hook bool
	// Stored marks one that was read from a cluster, and Idle one that waits for no pod.
	Stored, Idle bool
	// Placeholder is an unrendered placeholder in its tolerations, or "".
	Placeholder string
}

// Tolerates reports whether the workload's pods may go where the taint is.
func (w Workload) Tolerates(taint corev1.Taint) bool {
	return slices.ContainsFunc(w.Tolerations, func(t corev1.Toleration) bool {
		return (t.Effect == "" || t.Effect == taint.Effect) && (t.Key == "" || t.Key == taint.Key) &&
			(t.Operator == corev1.TolerationOpExists || t.Key != "" && t.Value == taint.Value)
	})
}

// IsJob reports whether the workload is a Job, a CronJob or the Pod of a Helm hook.
func (w Workload) IsJob() bool { return w.Kind == "Job" || w.Kind == "CronJob" || w.Kind == "Pod" }

// Service is a Service's namespace, name and selector.
type Service struct {
	Namespace, Name string
	Selector        map[string]string
}

// Serves reports whether the webhook is called through the service. Rendered manifests
// often leave namespaces out, and an empty namespace matches any.
func (s Service) Serves(w Webhook) bool {
	return s.Name == w.Service && compatible(s.Namespace, w.Namespace)
}

// Selects reports whether the service sends requests to the workload.
func (s Service) Selects(w Workload) bool {
	for key, want := range s.Selector {
		if has, ok := w.PodLabels[key]; !ok || has != want {
			return false
		}
	}
	return len(s.Selector) > 0 && !w.IsJob() && compatible(s.Namespace, w.Namespace)
}

var certificateWork = regexp.MustCompile(`(^|[^a-z])(certs?|crt|tls|certificates?|certgen|gencerts?|cabundle)([^a-z]|$)`)

// SetsUp reports whether a job manages the webhook's certificate: it is in the
// webhook's namespace, belongs to the same product, and mentions certificates.
func (w Workload) SetsUp(hook Webhook) bool {
	if !w.IsJob() || hook.Service == "" || !compatible(w.Namespace, hook.Namespace) {
		return false
	}
	words := strings.ToLower(w.Name + " " + strings.Join(w.Words, " "))
	job, service := strings.Split(w.Name, "-"), strings.Split(hook.Service, "-")
	shared := 0
	for shared < min(len(job), len(service)) && job[shared] == service[shared] {
		shared++
	}
	related := shared > 0 || strings.Contains(words, hook.Service) || hook.Configuration != "" && strings.Contains(words, hook.Configuration)
	// Ignore the product's own name: with cert-manager, every name contains "cert".
	if product := strings.Join(job[:min(shared, 2)], "-"); shared > 0 {
		words = strings.ReplaceAll(words, product, " ")
	}
	return related && certificateWork.MatchString(words)
}
