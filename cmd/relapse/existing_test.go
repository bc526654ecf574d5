package main

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/reports"
)

// briefChanged is the step of brief.yaml at which its patch has just been made:
// the lease and the patch are each recorded, then made.
const briefChanged = " 4"

func TestExisting(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	brief := e.onExisting("brief.yaml")
	unasked := slices.DeleteFunc(slices.Clone(brief), func(arg string) bool { return arg == "--yes" })

	e.run("nothing is changed unasked", func(e *estate) {
		e.expect(2, "", runArgs("brief.yaml", nil, "--target", "existing"), "never uses the current context")
		e.expect(2, "", unasked, "--yes")
		e.expect(0, "kill 1", append(unasked, "--dry-run"), "settings", "database")
	})
	e.run("a torn journal, and a clean that is killed", func(e *estate) {
		e.expect(killed, "kill 24", e.onExisting("cluster.yaml"))
		journals, _ := filepath.Glob(filepath.Join(e.dir, "state", "*"))
		data, err := os.ReadFile(journals[0])
		e.must(err)
		e.must(os.WriteFile(journals[0], append(data, `0badc0de {"entry":{"id":99,"ku`...), 0o600))
		e.expect(0, "", []string{"clean", "--dry-run"}, "secrets/database in default, deleted")
		e.expect(killed, "kill 3", []string{"clean"})
		e.clean("restored validatingwebhookconfigurations", "restored nodes/", "ran the undo command", "removed namespaces/")
		e.clean("nothing to clean")
	})
	e.run("a full disk", func(e *estate) {
		e.expect(4, "fill"+briefChanged, brief, "its undo cannot be written down")
	})
	e.run("Ctrl-C", func(e *estate) {
		e.expect(130, "interrupt"+briefChanged, brief)
		if run := e.record(); !run.Interrupted || len(run.Results) != 1 {
			e.Errorf("the record is %+v", run)
		}
	})
	e.run("beside a live run", func(e *estate) {
		live, printed, resume := e.pause(briefChanged, brief...)
		e.clean("another relapse is using it")
		e.expect(4, "", append(slices.Clone(brief), "--time-scale", "0.01", "--out", "second"), "still holds it")
		if e.tier() != "silver" || e.snapshot()["leases default/relapse"] == nil {
			e.Errorf("the live run has been disturbed:\n%s", e.changes())
		}
		resume()
		if code, output := e.finish(live, printed); code != 0 {
			e.Errorf("exit %d:\n%s", code, output)
		}
	})
	e.run("the next run cleans up after a dead one", func(e *estate) {
		e.expect(killed, "kill"+briefChanged, brief)
		e.expect(0, "", brief, "restored configmaps/settings")
	})
	e.run("another's change is reported and stays", func(e *estate) {
		e.expect(killed, "kill"+briefChanged, brief)
		e.setTier("bronze")
		e.clean("left data.tier of configmaps/settings in default")
		if e.tier() != "bronze" {
			e.Error("it was overwritten")
		}
		e.setTier("gold")
	})
	e.run("a component runs unless it has a webhook", func(e *estate) {
		webhook, err := filepath.Abs("testdata/crash/webhook.yaml")
		e.must(err)
		e.expect(0, "kill 1", e.onExisting("component.yaml", "--dry-run"), "install ClusterRole op", "is not undone")
		e.expect(2, "", e.onExisting("component.yaml", "--yes=false"), "install ClusterRole op", "pass --yes")
		e.expect(0, "", e.onExisting("component.yaml", webhook), "HELD", "SKIPPED", "cannot call a webhook on this machine")
	})
	e.run("no secret reaches any output", func(e *estate) {
		e.expect(1, "", e.onExisting("leaky.yaml"))
		logs, _ := filepath.Glob(filepath.Join(e.dir, "relapse-out/arms/leaky/*/guarded/*.log"))
		if !slices.ContainsFunc(logs, func(log string) bool {
			data, _ := os.ReadFile(log)
			return strings.Contains(string(data), "printed [redacted]")
		}) {
			e.Errorf("the command's output is in none of %q", logs)
		}
	})

	e.run("a dry run lists what would go with a change", func(e *estate) {
		secrets := e.kube.Typed.CoreV1().Secrets("default")
		owner, err := secrets.Get(e.Context(), "database", metav1.GetOptions{})
		e.must(err)
		owned := metav1.ObjectMeta{Name: "owned", OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: owner.Name, UID: owner.UID}}}
		_, err = secrets.Create(e.Context(), &corev1.Secret{ObjectMeta: owned}, metav1.CreateOptions{})
		e.must(err)
		e.expect(0, "kill 1", append(unasked, "--dry-run"), "that may delete Secret/owned in default, which the undo makes again")
		e.must(secrets.Delete(e.Context(), owned.Name, metav1.DeleteOptions{}))
	})
	e.run("the next repair finishes one that was killed", repairAfterKill)

	e.create("../../docs/rbac/reader.yaml")
	e.create("../../docs/rbac/runner.yaml")
	e.remember()
	e.run("the reader's rights are enough", func(e *estate) {
		e.expect(0, "kill 1", e.as("relapse-reader", "nodes-pools-match", "--resource-group", e.azure.ResourceGroup, "--cluster", e.azure.Cluster))
		if result := e.record().Results[0]; result.Verdict != reports.Held || result.Region != e.azure.Region {
			e.Errorf("got %s in %q", result.Verdict, result.Region)
		}
		e.expect(4, "", e.as("relapse-reader", "namespaced.yaml"), "forbidden")
		e.expect(0, "kill 1", doctor(e.as("relapse-reader", "nodes-pools-match", "--resource-group", e.azure.ResourceGroup, "--cluster", e.azure.Cluster)), "Ready.")
		e.expect(1, "kill 1", doctor(e.as("relapse-reader", "namespaced.yaml")), "create namespaces", "create leases", "rbac/runner.yaml")
	})
	e.run("the runner's rights are enough", func(e *estate) {
		e.expect(0, "kill 1", doctor(e.as("relapse-runner", "cluster.yaml")), "Ready.")
		e.expect(0, "", e.as("relapse-runner", "cluster.yaml"))
	})
}

// doctor turns the arguments of a run into those of its check.
func doctor(run []string) []string {
	return append([]string{"doctor"}, slices.DeleteFunc(run[1:], func(arg string) bool { return arg == "--yes" })...)
}

func repairAfterKill(e *estate) {
	ctx, pools := e.Context(), agentpool.Client{Kube: e.kube, Azure: e.azure}
	e.must(pools.Do(ctx, http.MethodPut, pools.Path("work"), map[string]any{"properties": map[string]any{"count": 1}}))
	defer func() { e.must(pools.Do(ctx, http.MethodDelete, pools.Path("work"), nil)) }()
	control, err := emulatorapi.New(e.azure)
	e.must(err)
	_, err = control.SetProvider(ctx, emulatorapi.Provider{PoolUpdates: emulatorapi.NewNodes})
	e.must(err)
	e.must(pools.Set(ctx, "work", map[string]any{"nodeLabels": map[string]string{"role": "web"}}))
	_, err = control.SetProvider(ctx, emulatorapi.DefaultProvider())
	e.must(err)
	pool, err := pools.Get(ctx, "work")
	e.must(err)
	nodes, err := pools.AwaitNodes(ctx, pool, nil, time.Minute)
	e.must(err)

	repair := []string{"repair", "--context", e.context, "--subscription", e.azure.Subscription, "--resource-group", e.azure.ResourceGroup, "--cluster", e.azure.Cluster}
	// The cordon is recorded and made, and then the count is recorded. The deletion follows, as if ARM had accepted it.
	e.expect(killed, "kill 3", append(repair, "--apply"))
	e.must(pools.Do(ctx, http.MethodPost, pools.Path("work")+"/deleteMachines", map[string]any{"machineNames": []string{nodes[0].Name}}))
	e.expect(0, "", repair, "an earlier repair did not finish")
	e.expect(0, "", append(repair, "--apply"), "restored the count of 1 of pool work")
	if pool, err := pools.Get(ctx, "work"); err != nil || pool.Count != 1 {
		e.Errorf("the pool is %+v: %v", pool, err)
	}
}

func (e *estate) tier() string {
	settings, err := e.kube.Typed.CoreV1().ConfigMaps("default").Get(e.Context(), "settings", metav1.GetOptions{})
	e.must(err)
	return settings.Data["tier"]
}

func (e *estate) setTier(tier string) {
	_, err := e.kube.Typed.CoreV1().ConfigMaps("default").Patch(e.Context(), "settings", types.MergePatchType, []byte(`{"data":{"tier":"`+tier+`"}}`), metav1.PatchOptions{})
	e.must(err)
}

// as runs a scenario with no more than a service account's rights.
func (e *estate) as(account, scenario string, more ...string) []string {
	granted, err := e.kube.Typed.CoreV1().ServiceAccounts("default").CreateToken(e.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	e.must(err)
	config, err := clientcmd.LoadFromFile(e.vars["KUBECONFIG"])
	e.must(err)
	config.AuthInfos[config.Contexts[e.context].AuthInfo] = &clientcmdapi.AuthInfo{Token: granted.Status.Token}
	file := filepath.Join(e.TempDir(), "kubeconfig")
	e.must(clientcmd.WriteToFile(*config, file))
	e.planted = append(slices.Clip(e.planted), granted.Status.Token)
	return e.onExisting(scenario, append(more, "--kubeconfig", file)...)
}
