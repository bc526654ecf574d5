package nodes

import (
	"slices"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/relapse/relapse/fakes"
)

var dedicated = corev1.Taint{Key: "workload", Value: "true", Effect: corev1.TaintEffectNoSchedule}

func (l *lab) patchNode(t *testing.T, name, patch string) error {
	_, err := l.api.CoreV1().Nodes().Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

func tainted(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

func (l *lab) renewed(t *testing.T, name string) string {
	lease, _ := l.api.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(t.Context(), name, metav1.GetOptions{})
	return lease.ResourceVersion
}

func (l *lab) testRegistration(t *testing.T) {
	m := fakes.Machine{
		Name: "first", ProviderID: "azure:///first", VMSize: "Standard_D16ps_v5", MaxPods: 30, KubernetesVersion: "1.34.3",
		Labels: map[string]string{"role": "workload"}, Taints: []corev1.Taint{dedicated},
	}
	must(t, l.Boot(t.Context(), m))
	first := l.node(t, m.Name)
	if first.Labels["role"] != "workload" || !tainted(first, "workload") || first.Spec.ProviderID != m.ProviderID ||
		first.Status.Allocatable.Cpu().Value() != 16 || first.Status.Allocatable.Pods().Value() != 30 {
		t.Fatalf("registered as %+v", first)
	}

	must(t, l.patchNode(t, m.Name, `{"metadata":{"labels":{"role":null}},"spec":{"taints":null}}`))
	l.run(t, "squatter", podOn(m.Name), nil)
	must(t, l.Kubelets().Stop(t.Context(), m.Name))
	before := l.renewed(t, m.Name)
	must(t, l.Kubelets().Start(t.Context(), m.Name))
	await(t, "the lease renewed after a restart", func() bool { return l.renewed(t, m.Name) != before })
	l.awaitPod(t, "squatter", "Ready")
	if node := l.node(t, m.Name); node.UID != first.UID || node.Labels["role"] != "" || tainted(node, "workload") {
		t.Errorf("a restart changed the Node: %+v", node)
	}

	must(t, l.Boot(t.Context(), m))
	if node := l.node(t, m.Name); node.UID == first.UID || node.Labels["role"] != "workload" || !tainted(node, "workload") {
		t.Errorf("a reimage did not register afresh: %+v", node)
	}
	if l.pod(t, "squatter").UID != "" {
		t.Error("a pod outlived the reimage of its node")
	}

	must(t, l.Remove(t.Context(), m.Name))
	if l.node(t, m.Name).UID != "" || l.Kubelets().Start(t.Context(), m.Name) == nil {
		t.Error("the machine outlived Remove")
	}
	if l.noted("Node first was deleted") {
		t.Error("the cluster's own deletions were noted as someone else's")
	}
}

func (l *lab) testRefusal(t *testing.T) {
	configurations := l.api.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	labels := map[string]string{"refused": "true"}
	_, err := configurations.Create(t.Context(), &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "down"},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name:           "down.example.com",
			ClientConfig:   registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{Namespace: "default", Name: "absent"}},
			ObjectSelector: &metav1.LabelSelector{MatchLabels: labels},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"nodes"}},
			}},
			SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{})
	must(t, err)
	await(t, "the webhook refuse", func() bool {
		probe := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: labels}}
		_, err := l.api.CoreV1().Nodes().Create(t.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil
	})

	must(t, l.Boot(t.Context(), fakes.Machine{Name: "refused", Labels: labels}))
	if l.node(t, "refused").UID != "" || !l.noted("kubelet of refused cannot register") {
		t.Fatal("the refusal was not met, or not noted")
	}
	must(t, configurations.Delete(t.Context(), "down", metav1.DeleteOptions{}))
	await(t, "the Node register", func() bool { return l.node(t, "refused").UID != "" })
}

func (l *lab) testDeletedNode(t *testing.T) {
	l.boot(t, "deleted")
	must(t, l.api.CoreV1().Nodes().Delete(t.Context(), "deleted", metav1.DeleteOptions{}))
	await(t, "a note of the deletion", func() bool { return l.noted("Node deleted was deleted") })
	must(t, l.Kubelets().Start(t.Context(), "deleted"))
	await(t, "the Node again", func() bool { return l.node(t, "deleted").UID != "" })
}

func (l *lab) testPowerCut(t *testing.T) {
	l.boot(t, "lit")
	l.boot(t, "cut")
	l.run(t, "victim", podOn("cut"), nil)
	l.awaitPod(t, "victim", "Ready")

	must(t, l.Kubelets().Stop(t.Context(), "cut"))
	await(t, "the controller's taint", func() bool { return tainted(l.node(t, "cut"), corev1.TaintNodeUnreachable) })
	l.awaitPod(t, "victim", "Running")
	lit := l.renewed(t, "lit")
	await(t, "the neighbour's lease renewed", func() bool { return l.renewed(t, "lit") != lit })

	must(t, l.Kubelets().Start(t.Context(), "cut"))
	await(t, "the taint lifted", func() bool { return !tainted(l.node(t, "cut"), corev1.TaintNodeUnreachable) })
	l.awaitPod(t, "victim", "Ready")
}

func (l *lab) testWebhook(t *testing.T) {
	const name, bare = "aks-guarded-12345678-vmss00000a", "aks-guarded-12345678-vmss00000b"
	labels, taints := map[string]string{"role": "workload"}, []corev1.Taint{dedicated}
	l.Declare("guarded", labels, taints)
	must(t, l.Boot(t.Context(), fakes.Machine{Name: name, Labels: labels, Taints: taints}))
	l.boot(t, bare)

	for _, c := range []struct{ node, patch, refusal string }{
		{name, `{"metadata":{"labels":{"role":null}}}`, `Label delete request "role:workload" refused`},
		{name, `{"metadata":{"labels":{"role":"web"}}}`, `Label update/add request "role:web" refused`},
		{name, `{"spec":{"taints":null}}`, `Taint delete request "workload=true:NoSchedule" refused`},
		{name, `{"spec":{"taints":[{"key":"workload","value":"false","effect":"NoSchedule"}]}}`, "Taint delete request"},
		{name, `{"metadata":{"labels":{"mine":"yes"}},"spec":{"unschedulable":true}}`, ""},
		{bare, `{"metadata":{"labels":{"role":"workload"}}}`, "Label update/add request"},
		{bare, `{"metadata":{"labels":{"mine":"yes"}}}`, ""},
		{bare, `{"spec":{"taints":[{"key":"workload","value":"true","effect":"NoSchedule"}]}}`, ""},
	} {
		if err := l.patchNode(t, c.node, c.patch); (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s on %s: got %v, want refusal %q", c.patch, c.node, err, c.refusal)
		}
	}
	l.Declare("guarded", nil, nil)
	must(t, l.patchNode(t, name, `{"metadata":{"labels":{"role":null}},"spec":{"taints":null}}`))
}

func (l *lab) testIdleStatus(t *testing.T) {
	l.boot(t, "idle")
	await(t, "a later heartbeat in a condition that has not changed", func() bool {
		return slices.ContainsFunc(l.node(t, "idle").Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue && c.LastHeartbeatTime.After(c.LastTransitionTime.Time)
		})
	})
}
