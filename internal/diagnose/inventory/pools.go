package inventory

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

// NodePools is the kind of Karpenter's pools.
const NodePools = "NodePool"

func taints(list document.Value) []corev1.Taint {
	var found []corev1.Taint
	for t := range list.Items() {
		found = append(found, corev1.Taint{Key: t.Get("key").Text(), Value: t.Get("value").Text(), Effect: corev1.TaintEffect(t.Get("effect").Text())})
	}
	return found
}

func (r reader) karpenterPool(v document.Value, _, _ string) {
	meta, template := v.Get("metadata"), v.Get("spec", "template")
	p := hazards.Pool{
		Source: r.at(first(meta.Get("name"), v)), Name: meta.Get("name").Text(), Origin: hazards.FromKarpenter,
		Labels: template.Get("metadata", "labels").TextMap(), Taints: taints(template.Get("spec", "taints")),
		StartupTaints: taints(template.Get("spec", "startupTaints")), Hash: meta.Get("annotations", hazards.KarpenterHash).Text(),
		Partial: !template.IsSet(),
	}
	for requirement := range template.Get("spec", "requirements").Items() {
		p.ChosenLabels = append(p.ChosenLabels, requirement.Get("key").Text())
	}
	r.NodePools = append(r.NodePools, p)
}

func (r reader) capzPool(v document.Value, _, _ string) {
	meta, spec := v.Get("metadata"), v.Get("spec")
	p := hazards.Pool{
		Source: r.at(first(meta.Get("name"), v)), Name: first(spec.Get("name"), meta.Get("name")).Text(), Origin: hazards.FromCAPZ,
		Labels: spec.Get("nodeLabels").TextMap(), Taints: taints(spec.Get("taints")), Zones: spec.Get("availabilityZones").Texts(),
		OS: spec.Get("osType").Text(), Count: v.Get("status", "replicas").Int(),
	}
	r.Pools = append(r.Pools, withPriority(p, spec.Get("scaleSetPriority").Text()))
}

// capzControlPlane notes that the manifests are those of a whole cluster, and so hold all its pools.
func (r reader) capzControlPlane(document.Value, string, string) { r.markListed(AgentPools) }

// withPriority adds the taint that AKS gives a spot pool, whether or not it is declared.
func withPriority(p hazards.Pool, priority string) hazards.Pool {
	spot := hazards.ParseTaint("kubernetes.azure.com/scalesetpriority=spot:NoSchedule")
	for _, t := range p.Taints {
		if t.Key == spot.Key {
			return p
		}
	}
	if strings.EqualFold(priority, "Spot") {
		p.Taints = append(p.Taints, spot)
	}
	return p
}

// addPoolChange keeps the pool as it is apart from the pool as it will be, because nodes
// cannot have what has not been applied yet. Either may be nil.
func (r reader) addPoolChange(before, after *hazards.Pool) {
	if before != nil {
		before.Superseded = true
		r.Pools = append(r.Pools, *before)
	}
	if after != nil {
		r.PlannedPools = append(r.PlannedPools, *after)
	}
}
