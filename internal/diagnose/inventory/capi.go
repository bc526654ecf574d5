package inventory

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

func (r reader) machineGroup(v document.Value, apiVersion, kind string) {
	meta, selector := v.Get("metadata"), v.Get("spec", "selector")
	template := v.Get("spec", "template", "metadata", "labels")
	if meta.Get("deletionTimestamp").IsSet() {
		return
	}
	g := hazards.MachineGroup{
		Source: r.at(first(selector, meta.Get("name"), v)), APIVersion: apiVersion, Kind: kind,
		Namespace: meta.Get("namespace").Text(), Name: meta.Get("name").Text(), Labels: meta.Get("labels").TextMap(),
		ClusterName: v.Get("spec", "clusterName").Text(), TemplateLabels: template.TextMap(),
		Stored:      first(meta.Get("uid"), meta.Get("resourceVersion"), meta.Get("creationTimestamp"), meta.Get("generation")).Text() != "",
		Paused:      meta.Get("annotations", hazards.PausedAnnotation).Exists(),
		Placeholder: unexpectedScalar(v.Get("spec"), selector, selector.Get("matchLabels"), selector.Get("matchExpressions")),
	}
	g.Selector.MatchLabels = selector.Get("matchLabels").TextMap()
	for term := range selector.Get("matchExpressions").Items() {
		g.Selector.MatchExpressions = append(g.Selector.MatchExpressions, metav1.LabelSelectorRequirement{
			Key: term.Get("key").Text(), Operator: metav1.LabelSelectorOperator(term.Get("operator").Text()), Values: term.Get("values").Texts(),
		})
	}
	if g.Placeholder == "" && !g.HasEmptySelector() {
		g.Placeholder = unexpectedScalar(template, meta.Get("labels"))
	}
	// Point at the term that is wrong, if it is in matchLabels.
	if found := hazards.JudgeSelector(g).Mismatches; len(found) > 0 {
		g.Source = r.at(first(selector.Get("matchLabels", found[0].Key), selector, meta.Get("generateName"), v))
	}
	if g.Line < v.Line() { // the selector is an alias of another object's
		g.Source = r.at(v)
	}
	// With neither a clusterName nor a template it is a kustomize patch, not a whole object.
	if g.ClusterName == "" && !v.Get("spec", "template").IsSet() && g.Placeholder == "" {
		return
	}
	// Without clusterName it is a patch too, and only a selector that contradicts the
	// object's own name is proven wrong.
	if g.ClusterName == "" && g.Placeholder == "" && !g.Stored && !slices.ContainsFunc(hazards.JudgeSelector(g).Mismatches, func(m hazards.Mismatch) bool { return m.Forced && m.Gets != "" }) {
		if selector.IsSet() || template.IsSet() {
			r.AddGap(Gap{g.Source, kind, g.Name + " has no clusterName, so it is treated as a patch", "the output of kustomize build"})
		}
		return
	}
	r.MachineGroups = append(r.MachineGroups, g)
}

func (r reader) capiCluster(v document.Value, _, _ string) {
	if v.Get("spec", "paused").Bool() {
		r.PausedClusters = append(r.PausedClusters, v.Get("metadata", "namespace").Text()+"/"+v.Get("metadata", "name").Text())
	}
}

func (r reader) definition(v document.Value, _, _ string) {
	if name := v.Get("metadata", "name"); name.Text() == "machinedeployments."+hazards.ClusterAPIGroup {
		r.ClusterAPI = new(r.at(name))
	}
}
