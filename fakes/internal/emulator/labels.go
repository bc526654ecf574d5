package emulator

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/relapse/relapse/fakes/internal/doc"
	"github.com/relapse/relapse/internal/kube/taint"
)

const (
	aksLabel  = "kubernetes.azure.com/"
	spotLabel = aksLabel + "scalesetpriority"
	spotTaint = spotLabel + "=spot:NoSchedule"
)

// definition is a pool's own labels and taints.
type definition struct {
	Labels map[string]string
	Taints []corev1.Taint
}

func definitionOf(pool doc.Object) definition {
	d := definition{Labels: pool.TextMap("properties.nodeLabels")}
	for _, text := range pool.Texts("properties.nodeTaints") {
		parsed, _ := taint.Parse(text) // checkDefinition has vouched for it
		d.Taints = append(d.Taints, parsed)
	}
	return d
}

// withInitializationTaints adds the taints that a node boots with and that
// Kubernetes may remove, so they are no part of the pool's definition.
func withInitializationTaints(taints []corev1.Taint, pool doc.Object) []corev1.Taint {
	taints = slices.Clone(taints)
	for _, text := range pool.Texts("properties.nodeInitializationTaints") {
		parsed, _ := taint.Parse(text)
		if !slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&parsed) }) {
			taints = append(taints, parsed)
		}
	}
	return taints
}

func validLabel(key, value string) bool {
	return len(validation.IsQualifiedName(key)) == 0 && len(validation.IsValidLabelValue(value)) == 0
}

func checkDefinition(p doc.Object) error {
	reserved := []string{"agentpool", "storageprofile", "storagetier", corev1.LabelInstanceTypeStable, corev1.LabelTopologyRegion, corev1.LabelTopologyZone}
	labels := p.TextMap("nodeLabels")
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		switch {
		case !validLabel(key, labels[key]):
			return badRequest("InvalidNodeLabels", "The node label '%s=%s' is not a valid Kubernetes label.", key, labels[key])
		case key != spotLabel && (strings.HasPrefix(key, aksLabel) || strings.HasPrefix(key, "kubernetes.io/") || slices.Contains(reserved, key)):
			return badRequest("InvalidNodeLabels", "The node label key '%s' is reserved for AKS.", key)
		}
	}
	for _, text := range p.Texts("nodeInitializationTaints") {
		if _, err := taint.Parse(text); err != nil {
			return invalidParameter("agentPoolProfile.nodeInitializationTaints", "The taint '%s' must be key=value:Effect, with NoSchedule, PreferNoSchedule or NoExecute.", text)
		}
	}
	var seen []corev1.Taint
	for _, text := range p.Texts("nodeTaints") {
		parsed, err := taint.Parse(text)
		if err != nil {
			return invalidParameter("agentPoolProfile.nodeTaints", "The taint '%s' must be key=value:Effect, with NoSchedule, PreferNoSchedule or NoExecute.", text)
		}
		if slices.ContainsFunc(seen, func(t corev1.Taint) bool { return t.MatchTaint(&parsed) }) {
			return invalidParameter("agentPoolProfile.nodeTaints", "The taint '%s' repeats the key and effect of another.", text)
		}
		seen = append(seen, parsed)
	}
	return nil
}

// addPlatformLabels adds what AKS itself puts among a pool's labels and taints, and omits either if empty.
func (s *Server) addPlatformLabels(p doc.Object, created bool) {
	labels, taints := p.TextMap("nodeLabels"), p.Texts("nodeTaints")
	if isSpot(p) {
		if created || !s.quirks.updateDropsSpotLabel() {
			labels[spotLabel] = "spot"
		}
		if !slices.Contains(taints, spotTaint) {
			taints = append(taints, spotTaint)
		}
	}
	p.Delete("nodeLabels", "nodeTaints")
	if len(labels) > 0 {
		p.Set("nodeLabels", labels)
	}
	if len(taints) > 0 {
		p.Set("nodeTaints", taints)
	}
}

var notInLabelValue = regexp.MustCompile(`[^-\w.]`)

// systemLabels are those that AKS gives every node.
func systemLabels(pool, instance *resource) map[string]string {
	p, region := pool.body.Object("properties"), pool.region()
	// Outside zones the label holds the fault domain, and the disk driver's label is empty.
	zone, diskZone := "0", ""
	if zones := instance.body.Texts("zones"); len(zones) > 0 {
		zone = region + "-" + zones[0]
		diskZone = zone
	}
	size, system := p.Text("vmSize"), strings.ToLower(p.Text("osType"))
	group := notInLabelValue.ReplaceAllString(instance.parent.parent.name, "-")
	labels := map[string]string{
		corev1.LabelHostname:               nodeName(instance),
		"topology.disk.csi.azure.com/zone": diskZone,

		aksLabel + "cluster":                    strings.Trim(group[:min(len(group), validation.LabelValueMaxLength)], "-_."),
		aksLabel + "kubelet-identity-client-id": pool.parent.derivedGUID("kubelet"),
		aksLabel + "mode":                       strings.ToLower(p.Text("mode")),
		aksLabel + "node-image-version":         p.Text("nodeImageVersion"),
		aksLabel + "nodepool-type":              p.Text("type"),
		aksLabel + "os-sku":                     p.Text("osSKU"),
		aksLabel + "role":                       "agent",
	}
	// Each of these has a deprecated twin.
	for _, label := range [][3]string{
		{aksLabel + "agentpool", "agentpool", pool.name},
		{aksLabel + "storageprofile", "storageprofile", "managed"},
		{aksLabel + "storagetier", "storagetier", storageTier(size)},
		{corev1.LabelArchStable, "beta.kubernetes.io/arch", architecture(size)},
		{corev1.LabelOSStable, "beta.kubernetes.io/os", system},
		{corev1.LabelInstanceTypeStable, corev1.LabelInstanceType, size},
		{corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion, region},
		{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone, zone},
	} {
		labels[label[0]], labels[label[1]] = label[2], label[2]
	}
	return labels
}
