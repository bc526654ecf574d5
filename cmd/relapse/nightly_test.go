package main

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/testenv/planetest"
	"github.com/relapse/relapse/reports"
)

// newSubscription refuses what Azure's documents say that a small, new one does.
var newSubscription = emulatorapi.Provider{
	OfferedVersions: []string{"1.35.2", "1.36.0"},
	ClosedSizes:     []string{"Standard_D*_v2", "Standard_D*_v3"},
	VCPUQuota:       map[string]int{"cores": 10},
	ImageReference:  emulatorapi.Forbid,
}

func TestTheFirstNight(t *testing.T) {
	t.Parallel()
	// The same programs serve whichever version the emulator grants.
	bin, err := planetest.Bin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	e := newEstate(t, "RELAPSE_KUBE_BIN="+bin)
	_, err = e.faults.SetProvider(t.Context(), newSubscription)
	e.must(err)

	e.run("the workflow's commands pass", nightlyWorkflowPasses)
	e.run("a disk attach is undone", func(e *estate) {
		e.expect(0, "", e.onItsCluster("disks-attached-out-of-band", "--time-scale", "1"), "HELD")
	})

	_, err = e.faults.SetProvider(t.Context(), emulatorapi.Provider{VCPUQuota: map[string]int{}})
	e.must(err)
	t.Run("nodes-pools-match knows every kind of pool", func(t *testing.T) { e.T = t; poolsOfEveryKindMatch(e) })
	t.Run("a locked node resource group is left alone", func(t *testing.T) {
		e.T = t
		_, err := e.azure.Do(t.Context(), http.MethodPut, e.azure.ClusterID(), map[string]any{
			"properties": map[string]any{"nodeResourceGroupProfile": map[string]any{"restrictionLevel": "ReadOnly"}},
		})
		e.must(err)
		e.expect(0, "kill 1", e.onItsCluster("network-scale-canary", "disks-attached-out-of-band", "--dry-run"),
			"network-scale-canary would be skipped", "disks-attached-out-of-band would be skipped", "lockdown")
	})
}

type workflowJob struct {
	Strategy struct{ Matrix struct{ Region []string } }
	Env      map[string]string
	Steps    []struct {
		Run, Uses, If string
		With          struct{ Name, Path string }
	}
}

func nightlyWorkflowPasses(e *estate) {
	text, err := os.ReadFile("../../.github/workflows/nightly.yml")
	e.must(err)
	var workflow struct {
		Jobs struct{ Run, Gate workflowJob }
	}
	e.must(yaml.Unmarshal(text, &workflow))
	artifacts, failures := e.TempDir(), make([]error, len(workflow.Jobs.Run.Strategy.Matrix.Region))
	var matrix sync.WaitGroup
	for i, region := range workflow.Jobs.Run.Strategy.Matrix.Region {
		runner := e.newRunner(artifacts)
		matrix.Go(func() { failures[i] = runner.play(workflow.Jobs.Run, region, i) })
	}
	matrix.Wait()
	for _, err := range failures {
		e.must(err)
	}
	gate := e.newRunner(artifacts)
	if err := gate.play(workflow.Jobs.Gate, "", 0); err == nil || !strings.Contains(err.Error(), "3 results are from simulated Azure") {
		e.Errorf("the shipped policy must not take the emulator for Azure: %v", err)
	}
	gate = e.newRunner(artifacts)
	policy, err := os.ReadFile("../../deploy/gate.yaml")
	e.must(err)
	e.must(os.WriteFile(filepath.Join(gate.dir, "deploy", "gate.yaml"), append(policy, "allowSimulated: true\n"...), 0o600))
	e.must(gate.play(workflow.Jobs.Gate, "", 0))

	merged, err := reports.Read(filepath.Join(gate.dir, "report", "run.json"))
	e.must(err)
	granted := func(c reports.Component) bool { return c.Name == "nodes" && c.Version == "v1.35.2" }
	if len(merged.Results) != 9 || slices.ContainsFunc(merged.Results, func(r reports.Result) bool {
		return r.Verdict != reports.Held || !slices.ContainsFunc(r.Components, granted)
	}) {
		e.Errorf("want nine results that held on the region's default version, got %+v", merged.Results)
	}
}

// runner stands for one of GitHub's: it plays a job's commands in a checkout that has
// been built, and keeps artifacts. The emulator's token takes the place of the login.
type runner struct {
	*estate
	dir, artifacts string
}

func (e *estate) newRunner(artifacts string) runner {
	r := runner{e, e.TempDir(), artifacts}
	program, err := exec.LookPath("relapse")
	e.must(err)
	e.must(os.Mkdir(filepath.Join(r.dir, "bin"), 0o700))
	e.must(os.Symlink(program, filepath.Join(r.dir, "bin", "relapse")))
	e.must(os.CopyFS(filepath.Join(r.dir, "deploy"), os.DirFS("../../deploy")))
	return r
}

func (r runner) play(job workflowJob, region string, index int) error {
	expand := strings.NewReplacer("${{ vars.AZURE_SUBSCRIPTION_ID }}", r.azure.Subscription, "${{ github.repository }}", "example/platform",
		"${{ matrix.region }}", region, "${{ github.run_attempt }}", "1").Replace
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.dir, "GITHUB_RUN_NUMBER=7", "GITHUB_SHA=0123abc", "GITHUB_STEP_SUMMARY=summary.md", "RELAPSE_TIME_SCALE=4"}
	for _, name := range []string{"RELAPSE_ARM_ENDPOINT", "RELAPSE_ARM_CA", "RELAPSE_ARM_TOKEN"} {
		env = append(env, name+"="+r.vars[name])
	}
	for name, value := range job.Env {
		env = append(env, name+"="+expand(value))
	}
	if unknown := regexp.MustCompile(`\$\{\{.*?\}\}`).FindString(strings.Join(env, " ")); unknown != "" {
		return fmt.Errorf("the test has no value for %s", unknown)
	}
	for _, step := range job.Steps {
		var err error
		switch path := filepath.Join(r.dir, step.With.Path); {
		case strings.HasPrefix(step.Uses, "actions/upload-artifact@"):
			err = os.CopyFS(filepath.Join(r.artifacts, expand(step.With.Name)), os.DirFS(path))
		case strings.HasPrefix(step.Uses, "actions/download-artifact@"):
			err = os.CopyFS(path, os.DirFS(r.artifacts))
		case step.Run == "", step.Run == "make build", index > 0 && strings.Contains(step.If, "strategy.job-index == 0"):
		default:
			shell := exec.CommandContext(r.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step.Run)
			shell.Dir, shell.Env = r.dir, env
			if printed, failure := shell.CombinedOutput(); failure != nil {
				err = fmt.Errorf("%s: %w\n%s", step.Run, failure, bytes.TrimSpace(printed))
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", region, err)
		}
	}
	return nil
}

func poolsOfEveryKindMatch(e *estate) {
	ctx, pools, nodes := e.Context(), agentpool.Client{Kube: e.kube, Azure: e.azure}, e.kube.Typed.CoreV1().Nodes()
	for name, properties := range map[string]string{
		"default": `{count: 1, vmSize: Standard_D2ds_v5, nodeLabels: {role: web}}`,
		"parked":  `{count: 2, vmSize: Standard_D2ds_v5, scaleDownMode: Deallocate}`,
		"plain": `{type: VirtualMachines, nodeLabels: {role: batch},
			virtualMachinesProfile: {scale: {manual: [{size: Standard_D2ds_v5, count: 2}, {size: Standard_D4ds_v5, count: 1}]}}}`,
	} {
		var body map[string]any
		e.must(yaml.Unmarshal([]byte("properties: "+strings.Join(strings.Fields(properties), " ")), &body))
		e.must(pools.Do(ctx, http.MethodPut, pools.Path(name), body))
	}
	e.must(pools.Set(ctx, "parked", map[string]any{"count": 1}))
	var parked agentpool.Pool
	parked.Name = "parked"
	machines, err := pools.Nodes(ctx, parked)
	e.must(err)
	// The node controller takes minutes to notice that the machine is off.
	_, err = nodes.PatchStatus(ctx, machines[1].Name, []byte(`{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`))
	e.must(err)

	// The emulator runs no plain VMs, so their Nodes are made here.
	register := func(name string, labels map[string]string) {
		_, err := nodes.Create(ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		}, metav1.CreateOptions{})
		e.must(err)
	}
	register("aks-default-b5r8n", map[string]string{"karpenter.sh/nodepool": "default", "agentpool": "default"})
	register("aks-system-surge-x7k2p", map[string]string{"karpenter.sh/nodepool": "system-surge", "agentpool": ""})
	register("aks-plain-12345678-vms1", map[string]string{"agentpool": "plain", "role": "batch"})
	register("aks-plain-12345678-vms2", map[string]string{"role": "batch"})

	match := e.onExisting("nodes-pools-match", "--resource-group", e.azure.ResourceGroup, "--cluster", e.azure.Cluster)
	broken := func(want int) {
		e.Helper()
		e.expect(1, "", append(slices.Clone(match), "--time-scale", "0.2"))
		for i, check := range e.record().Results[0].Arms[0].Checks {
			if (check.State == reports.StateBroken) != (i == want) {
				e.Errorf("%q is %s", check.Name, check.State)
			}
		}
	}
	broken(0) // a machine is missing
	register("aks-plain-12345678-vms3", nil)
	broken(1) // and has come without its pool's label
	e.must(nodes.Delete(ctx, "aks-plain-12345678-vms3", metav1.DeleteOptions{}))
	register("aks-plain-12345678-vms4", map[string]string{"role": "batch"})
	e.expect(0, "", match, "HELD")
}
