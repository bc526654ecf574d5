package hazards

import (
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Call says whether the API server sends a request to a webhook.
type Call int

// MaybeCalled means that it depends on something that is not in the input.
const (
	NotCalled Call = iota
	MaybeCalled
	Called
)

// Deadlock says which of the requests that would bring a webhook back are sent to it.
type Deadlock struct{ OwnPods, Nodes, SystemPods Call }

// GatesPodsOrNodes reports whether no pod, or no node, can start while the webhook is
// down, unless its selectors exempt it.
func (w Webhook) GatesPodsOrNodes() bool {
	return !w.FailsOpen && (w.gatesPods() || w.gatesNodes())
}

func (w Webhook) gatesPods() bool { return w.Reaches("", "pods", admissionv1.Create) != Unreached }

// A new node also needs an update, which takes off its not-ready taint.
func (w Webhook) gatesNodes() bool {
	return max(w.Reaches("", "nodes", admissionv1.Create), w.Reaches("", "nodes", admissionv1.Update)) != Unreached
}

// JudgeDeadlock takes the workloads behind a fail-closed webhook, the labels of the
// namespaces that are known, and the cluster's nodes if all of them are known.
func JudgeDeadlock(w Webhook, backends []Workload, namespaces map[string]map[string]string, nodes []Node) Deadlock {
	var d Deadlock
	if w.gatesPods() {
		pods := selects(w.ObjectSelector, nil, false)
		if len(backends) > 0 {
			pods = NotCalled
		}
		for _, backend := range backends {
			pods = max(pods, selects(w.ObjectSelector, backend.PodLabels, true))
		}
		d.OwnPods = min(pods, w.selectsNamespace(w.Namespace, namespaces))
		d.SystemPods = min(selects(w.ObjectSelector, nil, true), w.selectsNamespace(metav1.NamespaceSystem, namespaces))
	}
	// A selector is taken to exempt some nodes, unless the cluster shows that it exempts none.
	exempt := func(n Node) bool { return selects(w.ObjectSelector, n.Labels, !n.LabelsPartial) != Called }
	if w.gatesNodes() && (len(w.ObjectSelector) == 0 || len(nodes) > 0 && !slices.ContainsFunc(nodes, exempt)) {
		d.Nodes = Called
	}
	if w.Conditional {
		return Deadlock{min(d.OwnPods, MaybeCalled), min(d.Nodes, MaybeCalled), min(d.SystemPods, MaybeCalled)}
	}
	return d
}

func (w Webhook) selectsNamespace(name string, namespaces map[string]map[string]string) Call {
	given, known := namespaces[name]
	labels := map[string]string{corev1.LabelMetadataName: name}
	maps.Copy(labels, given)
	if name == "" && len(w.NamespaceSelector) > 0 {
		return MaybeCalled
	}
	return selects(w.NamespaceSelector, labels, known)
}

// selects matches a selector against labels, which may be incomplete. A label that opts
// in is taken to be absent then, and one that opts out to be unknown.
func selects(selector []metav1.LabelSelectorRequirement, labels map[string]string, complete bool) Call {
	call := Called
	for _, term := range selector {
		value, has := labels[term.Key]
		listed := has && (len(term.Values) == 0 || slices.Contains(term.Values, value))
		optsOut := term.Operator == metav1.LabelSelectorOpNotIn || term.Operator == metav1.LabelSelectorOpDoesNotExist
		switch {
		case listed == optsOut:
			return NotCalled
		case !has && !complete:
			call = MaybeCalled
		}
	}
	return call
}
