package akswebhook

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

type pool struct {
	name   string
	labels map[string]string
	taints []corev1.Taint
}

var poolInName = regexp.MustCompile(`^aks-([a-z][a-z0-9]*)-\d+-vmss`)

// poolOf prefers the Node's name to its labels, which can be removed.
func poolOf(node *corev1.Node) string {
	if match := poolInName.FindStringSubmatch(node.Name); match != nil {
		return match[1]
	}
	return cmp.Or(node.Labels["kubernetes.azure.com/agentpool"], node.Labels["agentpool"])
}

// validateUpdate rejects changes to the labels and taints that the pool declares, even
// restoring a missing label to the pool's own value. Whether AKS allows that is not
// known, so a repair that passes here must not depend on it.
func (p pool) validateUpdate(before, after *corev1.Node) error {
	for _, key := range slices.Sorted(maps.Keys(p.labels)) {
		old, had := before.Labels[key]
		value, has := after.Labels[key]
		switch {
		case had && !has:
			return p.refusal("Label delete", key+":"+old)
		case has && (!had || old != value):
			return p.refusal("Label update/add", key+":"+value)
		}
	}
	for _, taint := range p.taints {
		same := func(t corev1.Taint) bool { return t.MatchTaint(&taint) && t.Value == taint.Value }
		if slices.ContainsFunc(before.Spec.Taints, same) && !slices.ContainsFunc(after.Spec.Taints, same) {
			return p.refusal("Taint delete", taint.ToString())
		}
	}
	return nil
}

func (p pool) refusal(request, item string) error {
	return fmt.Errorf("%s request %q refused: node pool %q declares it, so change it on the pool", request, item, p.name)
}
