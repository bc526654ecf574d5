package hazards

import (
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestAPreferenceClosesNoNode(t *testing.T) {
	for effect, want := range map[string]bool{"NoSchedule": true, "NoExecute": true, "PreferNoSchedule": false} {
		hosts := Hosts([]Node{{Taints: []corev1.Taint{ParseTaint("CriticalAddonsOnly=true:" + effect)}}}, nil, nil)
		if closed := (Workload{}).Obstacles(hosts) != nil; closed != want {
			t.Errorf("%s: want %t", effect, want)
		}
	}
}

func TestPodsOnTheHostNetworkNeedNoCilium(t *testing.T) {
	got := Startups([]Node{{Name: "n"}}, []Pod{
		{Name: "cilium", Node: "n", CiliumAgent: true},
		{Name: "kube-proxy", Node: "n", Running: true, HostNetwork: true},
		{Name: "app", Node: "n", Running: true},
	})
	if len(got) != 1 || !slices.Equal(got[0].Unmanaged, []string{"app"}) {
		t.Errorf("got %+v", got)
	}
}

func mutating(group, resource string, operation admissionv1.OperationType) Webhook {
	return Webhook{Mutating: true, Rules: []admissionv1.RuleWithOperations{{
		Operations: []admissionv1.OperationType{operation},
		Rule:       admissionv1.Rule{APIGroups: []string{group}, Resources: []string{resource}},
	}}}
}

func TestNewNodesSlipPastAWebhookOnCreateAlone(t *testing.T) {
	for operation, want := range map[admissionv1.OperationType]bool{admissionv1.Create: true, admissionv1.Update: false} {
		w := mutating("", "nodes", operation)
		w.FailsOpen = true
		if got := TaintWebhooks([]Webhook{w}, nil); len(got) != 1 || got[0].Skippable != want {
			t.Errorf("%s: got %+v", operation, got)
		}
	}
}

func TestAValidatingWebhookDefaultsNothing(t *testing.T) {
	w := mutating(ClusterAPIGroup, "machinesets", admissionv1.Create)
	for _, w.Mutating = range []bool{true, false} {
		if Defaults([]Webhook{w}, MachineSet) != w.Mutating {
			t.Errorf("wrong where Mutating is %t", w.Mutating)
		}
	}
}
