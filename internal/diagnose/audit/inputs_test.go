package audit_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/relapse/relapse/internal/diagnose/audit"
	"github.com/relapse/relapse/internal/diagnose/inventory"
	"github.com/relapse/relapse/internal/testenv/sharedtest"
)

func write(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAFormatThatIsNotReadIsNamed(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a.bicep", "var x = 1\n", "bicep build makes"},
		{"a", "/* net */\nresource v 'Microsoft.Network/virtualNetworks@2024-05-01' = {\n}\n", "Bicep source"},
		{"a.bicepparam", "using 'a.bicep'\nparam a = 1\n", "build-params"},
		{"a.txt", "# net\r\nresource \"azurerm_subnet\" \"a\" {\r\n  name = \"a\"\r\n}\r\n", "HCL"},
		{"a.tf", "# nothing yet\n", "terraform show -json"},
		{"plan.out", "PK\x03\x04\x14\x00\x08\x00tfplanUT", "saved Terraform plan"},
		{"a.log", "Terraform will perform the following actions:\n", "log of terraform plan"},
		{"a.json", `{"@level":"info","@module":"terraform.ui"}`, "log of terraform plan"},
		{"a.txt", "Resource and property changes are indicated with these symbols:\n  ~ Modify\n", "--no-pretty-print"},
		{"a.txt", "NAME     ATTACHER   PV   NODE\r\ncsi-1    disk       a    b\r\n", "kubectl commands with -o json"},
		{"a.txt", "Client Version: v1.30.1\nServer Version: v1.30.1\n", "kubectl commands with -o json"},
		{"a.txt", "Name    Count\n------  -----\nwork    3\n", "az command with -o json"},
		{"a.yaml", "apiVersion: v1\nkind: [\nNAME READY\n", "not valid YAML"},
	} {
		var inv inventory.Inventory
		if got := inv.Load(t.Context(), []string{write(t, t.TempDir(), c.name, c.text)}, nil); len(got) != 1 || !strings.Contains(got[0].Reason, c.want) {
			t.Errorf("%q: got %v, want %q", c.text, got, c.want)
		}
	}
}

func TestSourceInAFolderIsNotCheckedUntilItIsCompiled(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "net.tf", `resource "azurerm_virtual_network" "a" {}`)
	write(t, dir, "dns.tf", `resource "azurerm_dns_zone" "a" {}`)
	for _, want := range []int{1, 0} {
		var inv inventory.Inventory
		if report := audit.Run(&inv, inv.Load(t.Context(), []string{dir}, nil)); len(report.NotChecked) != want {
			t.Errorf("want %d not checked: %q", want, outline(report))
		}
		write(t, dir, "terraform.tfstate", `{"version": 4, "terraform_version": "1.9.0", "resources": []}`)
	}
}

func TestParametersOverrideFilesAndDefaults(t *testing.T) {
	files := []string{
		`{"contentVersion": "1", "parameters": {"env": {"type": "string"}, "deploy": {"type": "bool", "defaultValue": true}, "subnets": {"type": "array", "defaultValue": []}},
		  "resources": [{"type": "Microsoft.Network/virtualNetworks", "apiVersion": "2024-05-01", "condition": "[parameters('deploy')]",
		  "name": "[concat(parameters('env'), '-net')]", "properties": {"subnets": "[parameters('subnets')]"}}]}`,
		`{"parameters": {"env": {"value": "test"}}}`,
		`{"name": "prod-net", "addressSpace": {}, "subnets": [{"name": "a"}]}`,
	}
	for _, c := range []struct {
		parameters       map[string]string
		findings, judged int
		text             string
	}{
		{nil, 0, 0, "--parameter NAME=VALUE"},
		{map[string]string{"ENV": "prod"}, 1, 1, "subnet prod-net/a"},
		{map[string]string{"env": "prod", "subnets": `[{"name": "a"}]`}, 0, 1, "0 not checked"},
		{map[string]string{"env": "prod", "deploy": "False"}, 0, 0, "nothing in the input deploys it"},
		{map[string]string{"env": "prod", "subnets": "a"}, 0, 0, "not of type array"},
		{map[string]string{"evn": "prod"}, 0, 0, "--parameter evn"},
	} {
		inv := inventory.Inventory{Parameters: c.parameters}
		for _, file := range files {
			if err := inv.Add("file", []byte(file)); err != nil {
				t.Fatal(err)
			}
		}
		report := audit.Run(&inv, nil)
		var text strings.Builder
		if err := report.WriteText(&text); err != nil || len(report.Findings) != c.findings || report.Judged[audit.SubnetDropped] != c.judged || !strings.Contains(text.String(), c.text) {
			t.Errorf("%v: %v\n%s", c.parameters, err, &text)
		}
	}
}

func TestEachFindingNamesAScenarioOfTheCatalog(t *testing.T) {
	for name, archive := range archives(t) {
		for _, c := range strings.Split("\n"+string(archive.Comment), "\n$ ")[1:] {
			files, _, _ := strings.Cut(c, "\n")
			var inv inventory.Inventory
			for _, f := range archive.Files {
				if slices.Contains(strings.Fields(files), f.Name) {
					_ = inv.Add(f.Name, f.Data) // TestCases reports errors
				}
			}
			for _, f := range audit.Run(&inv, nil).Findings {
				if _, err := os.Stat(filepath.Join("../../../scenarios/catalog", f.Scenario, "scenario.yaml")); err != nil {
					t.Errorf("%s: %s: %v", name, f.Object, err)
				}
			}
		}
	}
}

// TestReportedCases runs inputs modelled on public reports, which are kept beside the
// checkout. The expected answers are model-labelled.
func TestReportedCases(t *testing.T) {
	cases := sharedtest.Path(t, "cases/check")
	const disk, node = "disk pvc-3b1f6c52-7d0a-4e19-9a44-0c5d2e8f7a61 on Node ", "aks-data-20418833-vmss000000"
	for name, want := range map[string][]string{
		"capz-pool-taint-not-on-node":    {"error pool-node-drift: Node aks-jobs-20418833-vmss000000"},
		"disk-detach-keeps-failing":      {"error stuck-disk: " + disk + node},
		"disk-missing-in-azure":          {"error stuck-disk: " + disk + node},
		"disk-stray-on-plain-vm":         {"error orphan-disk: " + disk + "aks-default-q8w3z"},
		"helm-hook-job-untolerated":      {"error bootstrap-toleration: Job guard/guard-apply-crds"},
		"karpenter-node-agentpool-label": nil,
		"linked-template-supplied":       {"error subnet-dropped: subnet prod-net/api"},
		"nap-cluster-not-system-only":    {"warning bootstrap-toleration: Deployment tools/labeler"},
		"subnet-loses-route-table":       {"error subnet-stripped: subnet spoke/nodes"},
		"taint-stays-cilium-up":          {"error startup-taint: Node aks-apps-20418833-vmss000000"},
		"template-name-from-pipeline":    {"error subnet-dropped: subnet p7-core/api"},
		"terraform-plan-drops-subnet":    {"error subnet-dropped: subnet core/nodes"},
		"webhook-blocks-own-pods":        {"warning webhook-deadlock: webhook rewriter.example.com of MutatingWebhookConfiguration rewriter"},
		"what-if-drops-subnets":          {"error subnet-dropped: subnet spoke/nodes", "error subnet-dropped: subnet spoke/db"},
		"zone-differs-from-instance":     {"error pool-node-drift: Node " + node},
	} {
		inv := inventory.Inventory{Parameters: map[string]string{"prefix": "p7"}}
		report := audit.Run(&inv, inv.Load(t.Context(), []string{filepath.Join(cases, name)}, nil))
		if got := outline(report)[1 : 1+len(report.Findings)]; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
