package workload

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/relapse/relapse/internal/experiment/manifest"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/glob"
)

const (
	poolLabel = "kubernetes.azure.com/agentpool"
	spotTaint = "kubernetes.azure.com/scalesetpriority"
	// trialTaint keeps a cluster's other pods off the pool that the faults strike.
	trialTaint = "relapse/trial"
	readyDelay = "simulate.relapse/ready-delay"
)

// placement is the fields of a pod's spec that a trial changes. The others are
// sent as they were written, so that the API server is their only judge.
type placement struct {
	NodeSelector map[string]string   `json:"nodeSelector,omitempty"`
	Affinity     *corev1.Affinity    `json:"affinity,omitempty"`
	Tolerations  []corev1.Toleration `json:"tolerations,omitempty"`
}

// podTemplate returns the part of an object that has the metadata and the spec of its pods, if any.
func podTemplate(object *unstructured.Unstructured) (template map[string]any, onTrial bool) {
	switch object.GroupVersionKind().GroupKind().String() {
	case "Deployment.apps", "StatefulSet.apps":
		onTrial = true
		fallthrough
	case "DaemonSet.apps", "ReplicaSet.apps", "Job.batch":
		template, _ = fieldOf(object.Object, "spec", "template")
	case "CronJob.batch":
		template, _ = fieldOf(object.Object, "spec", "jobTemplate", "spec", "template")
	case "Pod":
		template = object.Object
	}
	return template, onTrial
}

// prepare moves an object's pods to the pool, and readies a Deployment or a StatefulSet for the trial.
func (w *InstallWorkload) prepare(arm *step.Arm, object *unstructured.Unstructured) error {
	template, onTrial := podTemplate(object)
	spec, found := fieldOf(template, "spec")
	if !found {
		return nil
	}
	var place placement
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(spec, &place); err != nil {
		return err
	}
	if w.Pool != "" {
		place.moveTo(w.Pool)
	}
	if onTrial && w.EvictAfter != "" {
		place.evictAfter(arm.Duration(w.EvictAfter))
	}
	edited, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&place)
	if err != nil {
		return err
	}
	if maps.Copy(spec, edited); !onTrial {
		return nil
	}

	if _, own := fieldOrNew(template, "metadata", "annotations")[readyDelay]; !own && w.Startup != "" {
		// The simulated kubelet applies --time-scale by itself.
		unscaled := world.Timing{Intervals: step.Scope(arm).Timing.Intervals, Scale: 1}
		fieldOrNew(template, "metadata", "annotations")[readyDelay] = unscaled.Of(w.Startup).String()
	}
	if glob.Match(cmp.Or(w.Only, "*"), object.GetName()) {
		for _, marked := range []map[string]any{object.Object, template} {
			fieldOrNew(marked, "metadata", "labels")[workloadLabel] = arm.NamespaceName()
			fieldOrNew(marked, "metadata", "annotations")[controllerAnnotation] = manifest.Name(object)
		}
	}
	return nil
}

// moveTo lets one pool stand for whichever the pods ask for. What ties them to a
// zone or a node stays, since that is what the faults try.
func (p *placement) moveTo(pool string) {
	choosesPool := func(key string) bool { return key != corev1.LabelHostname && !strings.HasSuffix(key, "/zone") }
	maps.DeleteFunc(p.NodeSelector, func(key, _ string) bool { return choosesPool(key) })
	p.NodeSelector = labels.Merge(p.NodeSelector, labels.Set{poolLabel: pool})
	if p.Affinity != nil && p.Affinity.NodeAffinity != nil && p.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		terms := p.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
		for i, term := range terms {
			kept := slices.DeleteFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return choosesPool(r.Key) })
			// A term that is left empty would match no node.
			terms[i].MatchExpressions = append(kept, corev1.NodeSelectorRequirement{Key: poolLabel, Operator: corev1.NodeSelectorOpExists})
		}
	}
	p.Tolerations = append(p.Tolerations, corev1.Toleration{Key: spotTaint, Operator: corev1.TolerationOpExists}, corev1.Toleration{Key: trialTaint, Operator: corev1.TolerationOpExists})
}

// evictAfter forestalls the API server, which gives 300 seconds to a pod that names no such toleration.
func (p *placement) evictAfter(limit time.Duration) {
	seconds := int64(math.Ceil(limit.Seconds()))
	for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		named := false
		for i, t := range p.Tolerations {
			if (t.Key == taint || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "") {
				if named = true; t.TolerationSeconds != nil {
					p.Tolerations[i].TolerationSeconds = new(min(*t.TolerationSeconds, seconds))
				}
			}
		}
		if !named {
			p.Tolerations = append(p.Tolerations, corev1.Toleration{Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: &seconds})
		}
	}
}

// fieldOf returns a mapping itself, and not a copy.
func fieldOf(object map[string]any, path ...string) (_ map[string]any, found bool) {
	for _, key := range path {
		if object, found = object[key].(map[string]any); !found {
			break
		}
	}
	return object, found
}

// fieldOrNew makes the mapping if it is missing or null, as a chart's often is.
func fieldOrNew(object map[string]any, path ...string) map[string]any {
	for _, key := range path {
		if _, found := fieldOf(object, key); !found {
			object[key] = map[string]any{}
		}
		object, _ = fieldOf(object, key)
	}
	return object
}
