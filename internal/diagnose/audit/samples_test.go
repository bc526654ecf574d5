package audit_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/relapse/relapse/internal/diagnose/audit"
	"github.com/relapse/relapse/internal/diagnose/inventory"
	"github.com/relapse/relapse/internal/testenv/sharedtest"
)

// TestPublicSamples runs real files of other projects, which are kept beside the
// checkout. The expected answers are model-labelled.
func TestPublicSamples(t *testing.T) {
	samples := sharedtest.Path(t, "samples")
	const dragnet = "webhook dragnet.kubemod.io of MutatingWebhookConfiguration kubemod-mutating-webhook-configuration"
	for _, c := range []struct {
		files   string
		exit    int
		objects []string
	}{
		{"capi/capz-cluster-template.yaml", 0, nil},
		{"capi/capa-cluster-template.yaml", 0, nil},
		{"capi/capv-cluster-template.yaml", 0, nil},
		{"capi/capd-simple-cluster.yaml", 0, nil},
		{"capi/machinedeployment-misspelt-name.yaml", 1, []string{"MachineDeployment test/test-md-0"}},
		{"capi/machineset-set-name-placeholders.yaml", 0, nil},
		{"capi/machineset-openshift-machine-api.json", 3, nil},
		{"webhooks/kubemod-v0.15.0-bundle.yaml", 0, []string{
			"Deployment kubemod-system/kubemod-operator", "CronJob kubemod-system/kubemod-crt-cron-job", "Job kubemod-system/kubemod-crt-job", dragnet, dragnet,
		}},
		{"webhooks/gatekeeper.yaml", 0, []string{"Deployment gatekeeper-system/gatekeeper-controller-manager"}},
		{"webhooks/ingress-nginx-cloud.yaml", 0, []string{
			"Deployment ingress-nginx/ingress-nginx-controller", "Job ingress-nginx/ingress-nginx-admission-create", "Job ingress-nginx/ingress-nginx-admission-patch",
		}},
		{"webhooks/kube-ovn-webhook.yaml", 0, nil},
		{"azure/template-vnet-before.json", 0, nil},
		{"azure/template-vnet-after-comments.json", 0, nil},
		{"azure/template-vnet-before.json azure/template-vnet-after-comments.json", 1, []string{"subnet vnet-001/subnet001"}},
		{"azure/template-vnet-child-subnet.json", 1, []string{"subnet Vnet/default"}},
		{"azure/template-aks-engine-scale.json", 0, nil},
		{"azure/rest-vnet-put-with-subnet.json", 0, nil},
		{"azure/rest-vnet-put-subnets-omitted.json azure/rest-vnet-put-with-subnet.json", 0, nil},
		{"azure/rest-vnet-get-recorded.json", 3, nil},
		{"azure/rest-vnet-get-recorded.json azure/template-vnet-before.json azure/template-aks-engine-scale.json", 0, nil},
		{"azure/rest-vmss-instance-data-disk.json", 0, nil},
		{"azure/rest-vmss-list-instances.json", 0, nil},
		{"azure/az-aks-nodepool-list.json", 3, nil},
		{"azure/az-aks-nodepool-list.json nodes/aks-nodelist.json", 1, []string{"Node aks-nodepool1-24816391-vmss000000"}},
		{"azure/az-aks-nodepool-show-spot.json", 3, nil},
		{"azure/az-aks-nodepool-show-spot.json nodes", 3, nil},
		{"nodes/aks-nodelist.json", 3, nil},
		{"nodes/azure-nodelist-attached-disks.json", 0, nil},
		{"nodes/aks-describe-node-abridged.txt", 3, nil},
		{"nodes/pv-azuredisk-csi.yaml", 3, nil},
		{"../incidents/000_c2a259c5a2fbdbfe.txt", 3, nil},
		{"junit", 3, nil},
	} {
		paths := strings.Fields(c.files)
		for i := range paths {
			paths[i] = filepath.Join(samples, paths[i])
		}
		for range 2 {
			var inv inventory.Inventory
			report := audit.Run(&inv, inv.Load(t.Context(), paths, nil))
			var objects []string
			for _, f := range report.Findings {
				objects = append(objects, f.Object)
			}
			if diff := cmp.Diff(c.objects, objects); diff != "" || report.ExitCode(false) != c.exit {
				t.Errorf("%v: exit %d, want %d\n%s", paths, report.ExitCode(false), c.exit, diff)
			}
			slices.Reverse(paths)
		}
	}
}
