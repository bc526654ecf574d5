package azure

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAContextMustBeTheClusterThatARMKnows(t *testing.T) {
	const machine = "/providers/Microsoft.Compute/virtualMachineScaleSets/v/virtualMachines/0"
	const ours = "azure:///subscriptions/s/resourceGroups/mc_staging" + machine
	c := &Client{Subscription: "s", NodeResourceGroup: "MC_staging"}
	for name, test := range map[string]struct {
		providerIDs []string
		same        bool
	}{
		"beside a node that is joining":         {[]string{"", ours}, true},
		"a group with a longer name":            {[]string{"azure:///subscriptions/s/resourceGroups/mc_staging2" + machine}, false},
		"the same name in another subscription": {[]string{"azure:///subscriptions/t/resourceGroups/mc_staging" + machine}, false},
		"kind":                                  {[]string{"kind://docker/kind/kind-worker"}, false},
		"bare metal":                            {[]string{""}, false},
		"no nodes":                              {nil, false},
	} {
		var nodes []corev1.Node
		for _, id := range test.providerIDs {
			nodes = append(nodes, corev1.Node{Spec: corev1.NodeSpec{ProviderID: id}})
		}
		if err := c.SameCluster("staging", nodes); (err == nil) != test.same {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
