package main

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/relapse/relapse/reports"
)

var withTofu = flag.Bool("terraform", false, "run the tests that need OpenTofu and the azurerm provider, and take minutes")

// localProviders returns the folder of the providers that conda-forge installs beside tofu.
func localProviders(t *testing.T) string {
	if !*withTofu {
		t.Skip("make test-terraform runs it")
	}
	tofu, err := exec.LookPath("tofu")
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(filepath.Dir(filepath.Dir(tofu)), "plugins")
}

func TestTerraformByHandReachesOnlyTheEmulator(t *testing.T) {
	plugins := localProviders(t)
	t.Parallel()
	found, _ := filepath.Glob(filepath.Join(plugins, "*/hashicorp/azurerm"))
	if len(found) == 0 {
		t.Fatal("the azurerm provider is not in ", plugins)
	}
	proxy, hosts := watchedProxy(t)
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/terraform/cluster")); err != nil {
		t.Fatal(err)
	}
	shell := exec.CommandContext(t.Context(), "sh", "-ec", `. "$0"
		printf '{"terraform": {"required_providers": {"azurerm": {"source": "%s"}}}}' "$2" >providers.tf.json
		tofu init -plugin-dir="$1" && tofu apply -auto-approve && tofu plan -detailed-exitcode
		tofu output -raw kubeconfig >kubeconfig
		kubectl --kubeconfig kubeconfig get nodes -l role=workload -o name | grep -c workloadpool
		tofu destroy -auto-approve`, startUp(t), plugins, strings.TrimPrefix(found[0], plugins+"/"))
	shell.Dir, shell.Env = dir, slices.Concat(os.Environ(), proxy, []string{"HOME=" + dir, "TF_CLI_ARGS=-no-color"})
	if printed, err := shell.CombinedOutput(); err != nil || !strings.Contains(string(printed), "Resources: 5 destroyed") {
		t.Errorf("%v:\n%s", err, printed)
	}
	// Go sends nothing for loopback through a proxy.
	if len(hosts()) > 0 {
		t.Errorf("OpenTofu asked for %q", hosts())
	}
}

func TestTerraformOnAKSLeavesNothing(t *testing.T) {
	localProviders(t)
	t.Parallel()
	e := newEstate(t)
	folder, err := filepath.Abs("testdata/terraform")
	e.must(err)
	run := e.onItsCluster(folder)

	e.run("a whole run", func(e *estate) {
		e.expect(0, "", run)
		if got := e.record().Results[0].Components; !slices.ContainsFunc(got, func(c reports.Component) bool { return c.Name == "terraform-provider-azurerm" && c.Real }) {
			e.Errorf("the provider is not among %v", got)
		}
	})
	e.run("a run that is killed after the apply", func(e *estate) {
		e.expect(killed, "", append(run, "--set", "signal=KILL"))
		if networks, err := e.azure.List(e.Context(), "virtualNetworks"); err != nil || len(networks) != 2 {
			e.Fatalf("the kill left %d networks (%v), so clean has nothing to show", len(networks), err)
		}
		e.clean("terraform-destroy")
	})
}
