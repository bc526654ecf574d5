package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/testenv/pooltest"
	"github.com/relapse/relapse/reports"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// load reads an installWorkload step, beside app.yaml and a folder that is a chart.
func load(t *testing.T, fields, manifests string) (step.Step, error) {
	dir := t.TempDir()
	text := "{apiVersion: relapse/v1, kind: Scenario, name: s, setup: [{installWorkload: " + fields + "}], expect: [{name: x, settles: {of: {apiVersion: v1, kind: Pod}}}]}"
	must(0, os.CopyFS(dir, fstest.MapFS{scenario.FileName: {Data: []byte(text)}, "app.yaml": {Data: []byte(manifests)}, "chart/Chart.yaml": {}}))
	script, err := must(scenario.Library{Catalog: fstest.MapFS{}, Kinds: Kinds()}.Find(filepath.Join(dir, scenario.FileName)))[0].Bind(nil, scenario.Place{}, true)
	if err != nil {
		return nil, err
	}
	return script.Setup[0].Build()
}

func TestMistakesShowAtLoad(t *testing.T) {
	for fields, want := range map[string]string{
		"{}":                 `give "manifests" or "chart"`,
		"{manifests: chart}": "chart is a Helm chart",
		"{manifests: app.yaml, values: prod.yaml}": "values go with a chart",
		"{manifests: app.yaml}":                    "holds no object",
	} {
		if _, err := load(t, fields, "# nothing"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", fields, err, want)
		}
	}
}

func workload(kind, metadata, spec, podSpec string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: %s, metadata: {%s}, spec: {%s selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}, annotations: null}, spec: {%[4]s containers: [{name: app, image: app}]}}}}
`, kind, metadata, spec, podSpec)
}

func TestInstall(t *testing.T) {
	install := func(t *testing.T, lab pooltest.Lab, manifests string) ([]string, error) {
		lab.World.Components = []reports.Component{{Name: world.NodesPart}}
		return must(load(t, "{manifests: app.yaml}", manifests)).Do(t.Context(), lab.Arm.Arm)
	}
	fails := func(manifests, want string) func(*testing.T, pooltest.Lab) {
		return func(t *testing.T, lab pooltest.Lab) {
			lab.Intervals[world.CloudOperation] = 0
			if _, err := install(t, lab, manifests); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	}
	pooltest.Run(t, Kinds(), map[string]func(*testing.T, pooltest.Lab){
		"with claims, in a namespace of its own": func(t *testing.T, lab pooltest.Lab) {
			const claims = "replicas: 2, volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],"
			manifests := workload("StatefulSet", "name: db, namespace: shop", claims, "") + workload("Deployment", "name: web", "replicas: 2,", "")
			if got := fmt.Sprint(must(install(t, lab, manifests))); got != "[Deployment web StatefulSet db]" {
				t.Errorf("installed %s", got)
			}
			if got := lab.Do("aimAtWorkload: {at: pod}"); len(got) != 2 || !slices.Contains(got, "Pod/db-0") {
				t.Errorf("aimed at %v, want one pod of each", got)
			}
			if _, err := install(t, lab, manifests); err == nil || !strings.Contains(err.Error(), "StatefulSet db is in the cluster already") {
				t.Errorf("over a workload that exists, got %v", err)
			}
		},
		"on a user's cluster, it stays in its pool and its namespace": func(t *testing.T, lab pooltest.Lab) {
			const webhook = `---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: down}, webhooks: [{name: down.example.com,
  clientConfig: {url: "https://127.0.0.1:1"}, sideEffects: None, admissionReviewVersions: [v1],
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]}]}`
			lab.World.UserOwned, lab.World.Components = true, []reports.Component{{Name: world.NodesPart}}
			pool := lab.Pools.Azure.Cluster // its one pool has its name
			manifests := workload("Deployment", "name: web", "", "") + workload("DaemonSet", "name: agent", "", "") + webhook
			must(must(load(t, "{manifests: app.yaml, pool: "+pool+"}", manifests)).Do(t.Context(), lab.Arm.Arm))
			client, own := lab.Kubernetes(), lab.NamespaceName()
			if agent := must(client.AppsV1().DaemonSets(own).Get(t.Context(), "agent", metav1.GetOptions{})); agent.Spec.Template.Spec.NodeSelector[poolLabel] != pool {
				t.Errorf("the DaemonSet selects %v", agent.Spec.Template.Spec.NodeSelector)
			}
			create := func(namespace string) error {
				_, err := client.CoreV1().ConfigMaps(namespace).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "c"}}, metav1.CreateOptions{})
				return err
			}
			must(0, wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return create(own) != nil, nil }))
			if err := create(metav1.NamespaceDefault); err != nil {
				t.Errorf("another namespace is blocked: %v", err)
			}
		},
		"nothing to try": fails(workload("Deployment", "name: web", "replicas: 0,", ""), "no Deployment or StatefulSet with replicas"),
		"never Ready":    fails(workload("Deployment", "name: web", "", "nodeSelector: {disk: tape},"), "Deployment web has 0 of 1 pods Ready"),
	})
}

func TestPlacementKeepsWhatTheFaultsTry(t *testing.T) {
	read := func(text string) (p placement) {
		must(0, yaml.UnmarshalStrict([]byte(text), &p))
		return p
	}
	got := read(`
nodeSelector: {role: apps, topology.kubernetes.io/zone: z1}
affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: agentpool, operator: Exists}, {key: kubernetes.io/hostname, operator: In, values: [a]}]}]}}}
tolerations:
- {key: node.kubernetes.io/unreachable, operator: Exists}
- {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 60}`)
	want := read(`
nodeSelector: {kubernetes.azure.com/agentpool: trial, topology.kubernetes.io/zone: z1}
affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a]}, {key: kubernetes.azure.com/agentpool, operator: Exists}]}]}}}
tolerations:
- {key: node.kubernetes.io/unreachable, operator: Exists}
- {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 2}
- {key: kubernetes.azure.com/scalesetpriority, operator: Exists}
- {key: relapse/trial, operator: Exists}`)
	got.moveTo("trial")
	got.evictAfter(2 * time.Second)
	if got, want := string(must(yaml.Marshal(got))), string(must(yaml.Marshal(want))); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	var plain placement
	if plain.evictAfter(time.Second); len(plain.Tolerations) != 2 || *plain.Tolerations[1].TolerationSeconds != 1 {
		t.Errorf("a pod with no tolerations got %v", plain.Tolerations)
	}
}

func TestIfAnyDomainHoldsAWholeWorkloadTheWorstDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	domains := map[string]string{"0": "a", "1": "a", "2": "b", "3": "c"}
	for range 1000 {
		var pods []corev1.Pod
		spread := map[string]map[string]bool{}
		for controller := range strings.SplitSeq("x y z", " ") {
			spread[controller] = map[string]bool{}
			for range 1 + random.IntN(5) {
				node := fmt.Sprint(random.IntN(len(domains)))
				spread[controller][domains[node]] = true
				pods = append(pods, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{controllerAnnotation: controller}}, Spec: corev1.PodSpec{NodeName: node}})
			}
		}
		worst := worstDomain(pods, domains)
		var exists, found bool
		for _, in := range spread {
			exists, found = exists || len(in) == 1, found || len(in) == 1 && in[worst]
		}
		if exists != found {
			t.Fatalf("with %v, the worst is %s", spread, worst)
		}
	}
}
