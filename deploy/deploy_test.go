// Package deploy_test holds the shipped manifests against a real control plane.
package deploy_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/relapse/relapse/internal/experiment/harness"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/steps"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/results/evidence"
	"github.com/relapse/relapse/internal/results/gate"
	"github.com/relapse/relapse/internal/testenv/planetest"
	"github.com/relapse/relapse/internal/text/yamlfile"
	"github.com/relapse/relapse/reports"
	"github.com/relapse/relapse/scenarios"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) { return done(), nil }); err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}

func create(t *testing.T, client *kube.Client, file string) {
	t.Helper()
	for _, doc := range must(yamlfile.Parse(file, must(os.ReadFile(file)))) {
		object := &unstructured.Unstructured{Object: doc.JSON().(map[string]any)}
		resource := client.In(must(client.Find(t.Context(), object.GroupVersionKind())), object.GetNamespace())
		if _, err := resource.Create(t.Context(), object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict}); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
	}
}

// No kubelet runs here. The pods are real, made by the Job controller and
// admitted as restricted; their arguments are laid out as work, and not played.
func TestTheJobCoversWhatTheGateDemands(t *testing.T) {
	client, ctx := planetest.Start(t).Kube, t.Context()
	create(t, client, "setup.yaml")
	create(t, client, "job.yaml")
	core := client.Typed.CoreV1()
	var pods []corev1.Pod
	eventually(t, "three pods", func() bool {
		pods = must(core.Pods("relapse").List(ctx, metav1.ListOptions{})).Items
		return len(pods) == 3
	})

	var shards []reports.Run
	folders := map[string]bool{}
	for _, pod := range pods {
		settings, run := plan(t, pod)
		if folders[settings.Out] || strings.Contains(settings.Out, "$") || len(run.Results) != 3 {
			t.Errorf("%s writes %d results to %s", pod.Name, len(run.Results), settings.Out)
		}
		folders[settings.Out] = true
		shards = append(shards, run)
	}
	policy := must(gate.Load("gate.yaml"))
	if d := policy.Judge(evidence.Set{Run: reports.Merge(shards...)}, time.Now()); !d.Passed {
		t.Errorf("if all of the Job's work held, the gate must pass:\n%s", d.Text())
	}

	pods[0].Status.Phase = corev1.PodFailed
	pods[0].ResourceVersion = ""
	must(core.Pods("relapse").UpdateStatus(ctx, &pods[0], metav1.UpdateOptions{}))
	eventually(t, "one shard fails for good, and two go on", func() bool {
		status := must(client.Typed.BatchV1().Jobs("relapse").List(ctx, metav1.ListOptions{})).Items[0].Status
		return status.FailedIndexes != nil && *status.FailedIndexes != "" && status.Active == 2 && len(status.Conditions) == 0
	})

	eventually(t, "the default service account", func() bool {
		_, err := core.ServiceAccounts("relapse").Get(ctx, "default", metav1.GetOptions{})
		return err == nil
	})
	create(t, client, "collect.yaml")
}

// plan returns the record that a pod would write if everything held.
func plan(t *testing.T, pod corev1.Pod) (*harness.Settings, reports.Run) {
	container := pod.Spec.Containers[0]
	args := slices.Clone(container.Args)
	for _, env := range container.Env {
		label, _ := strings.CutPrefix(env.ValueFrom.FieldRef.FieldPath, "metadata.labels['")
		value := pod.Labels[strings.TrimSuffix(label, "']")]
		if value == "" {
			t.Fatalf("%s has no value", env.Name)
		}
		t.Setenv(env.Name, value)
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "$("+env.Name+")", value)
		}
	}
	settings, flags := harness.Defaults()
	if err := flags.Parse(args[1:]); err != nil || args[0] != "run" {
		t.Fatalf("%q: %v", args, err)
	}
	work := must(settings.Prepare(must(scenario.Library{Catalog: scenarios.Catalog(), Kinds: steps.Builtin()}.Find(flags.Args()...))))
	if strconv.Itoa(work.Shard.Index) != pod.Labels["batch.kubernetes.io/job-completion-index"] {
		t.Errorf("%s runs shard %d", pod.Name, work.Shard.Index)
	}
	run := reports.Run{ID: pod.Name, StartedAt: time.Now(), Meta: settings.Meta, Shard: work.Shard}
	for _, job := range work.Jobs {
		run.Results = append(run.Results, reports.Result{Scenario: job.Scenario.Name, Target: settings.Target, Region: job.Region, Seed: job.Seed, Verdict: reports.Held})
	}
	return settings, run
}

func TestTheWorkflowCoversTheRegionsOfTheGate(t *testing.T) {
	var regions []string
	for _, region := range must(gate.Load("gate.yaml")).Require[0].Regions {
		regions = append(regions, string(region))
	}
	want := fmt.Sprintf("region: [%s]", strings.Join(regions, ", "))
	if !strings.Contains(string(must(os.ReadFile("../.github/workflows/nightly.yml"))), want) {
		t.Errorf("the workflow's matrix should be %s", want)
	}
}
