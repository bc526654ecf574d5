package component_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/relapse/relapse/internal/component/controlplane"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/kube/poll"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/testenv/componenttest"
	"github.com/relapse/relapse/internal/testenv/planetest"
	"github.com/relapse/relapse/internal/text/nested"
	"github.com/relapse/relapse/reports"
)

var plane *controlplane.Plane

func TestMain(m *testing.M) { planetest.Main(m, &plane) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		file := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func crd(kind string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]ss.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: %[1]s, plural: %[2]ss},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, kind, strings.ToLower(kind))
}

const role = `apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader, namespace: system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: system:aggregate-to-view}
subjects: [{kind: ServiceAccount, namespace: system, name: manager}]
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: manager, namespace: system}}
`

func TestACommandIsInstalledAndRunUnderItsOwnAccount(t *testing.T) {
	dir := folder(t, map[string]string{
		"crd.yaml":                "\ufeff" + strings.ReplaceAll(crd("Widget"), "\n", "\r\n"),
		"rbac/role.yml":           role,
		"rbac/README.md":          "not a manifest",
		"more/kustomization.yaml": "namePrefix: made-\nresources: [a.yaml]",
		"more/a.yaml":             `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {seed: "${{ seed }}"}}`,
		"run.sh":                  `{ echo "$KUBECONFIG"; cat "$1"; } >seen.part; mv seen.part seen; exec sleep 600`,
	})
	site := componenttest.Site(t, plane)
	site.UserOwned = true
	spec := componenttest.Declare(t, dir, `{name: widgets, command: [sh, run.sh], args: ["${{ dir }}/config"], version: nightly,
		files: {config: "port ${{ ports.extra }}"}, install: [crd.yaml, rbac, more], serviceAccount: system/manager}`)
	instance := componenttest.Start(t, site, spec)
	ctx, core := t.Context(), plane.Kube.Typed.CoreV1()
	widgets := plane.Kube.Dynamic.Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}).Namespace("default")
	widget := func(name string, finalizers ...string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Widget"}}
		object.SetName(name)
		object.SetFinalizers(finalizers)
		return must(widgets.Create(ctx, object, metav1.CreateOptions{}))
	}

	t.Run("owner references work at once", func(t *testing.T) {
		owner := widget("owner")
		must(core.ConfigMaps("default").Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Name: "owned", OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())},
		}}, metav1.CreateOptions{}))
		if err := widgets.Delete(ctx, "owner", metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
		// Left to itself, the collector would look for new kinds only 30 seconds after its start.
		err := poll.Until(ctx, 20*time.Millisecond, 15*time.Second, func(ctx context.Context) error {
			if _, err := core.ConfigMaps("default").Get(ctx, "owned", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				return errors.New("the child stays")
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	})

	t.Run("the program has its files, and only its account's rights", func(t *testing.T) {
		var seen []byte
		if err := poll.Until(ctx, 20*time.Millisecond, time.Minute, func(context.Context) (err error) {
			seen, err = os.ReadFile(filepath.Join(dir, "seen"))
			return err
		}); err != nil {
			t.Fatal(err)
		}
		kubeconfig, config, _ := strings.Cut(string(seen), "\n")
		own := must(kube.New(must(clientcmd.BuildConfigFromFlags("", kubeconfig)))).Typed.CoreV1()
		_, allowed := own.Pods("system").List(ctx, metav1.ListOptions{})
		_, refused := own.Pods("default").List(ctx, metav1.ListOptions{})
		if allowed != nil || refused == nil || !strings.Contains(refused.Error(), "system:serviceaccount:system:manager") || !strings.HasPrefix(config, "port 2") {
			t.Errorf("got %v, %v and the file %q", allowed, refused, config)
		}
		if got := instance.Report(); got != (reports.Component{Name: "widgets", Version: "nightly", Real: true}) {
			t.Errorf("got %+v", got)
		}
	})

	t.Run("a kustomization is built, and the Deployment left out", func(t *testing.T) {
		if got := must(core.ConfigMaps("default").Get(ctx, "made-settings", metav1.GetOptions{})).Data["seed"]; got != "1" {
			t.Errorf("the param became %q", got)
		}
		if _, err := plane.Kube.Typed.AppsV1().Deployments("system").Get(ctx, "manager", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			t.Errorf("got %v", err)
		}
	})

	t.Run("a user's own CRD is never replaced", func(t *testing.T) {
		_, err := componenttest.Try(t, site, componenttest.Declare(t, dir, `{name: second, command: [sleep, "600"], install: crd.yaml}`))
		if err == nil || !strings.Contains(err.Error(), "has the CRD widgets.example.com already") {
			t.Errorf("got %v", err)
		}
	})

	t.Run("a finalizer does not outlive a program that is past starting", func(t *testing.T) {
		widget("stuck", "example.com/never")
		instance.Program.Stop()
		if err := errors.Join(os.WriteFile(filepath.Join(dir, "run.sh"), []byte("exit 1"), 0o644), instance.DeleteObjects(ctx)); err != nil {
			t.Fatal(err)
		}
		if left := must(widgets.List(ctx, metav1.ListOptions{})).Items; len(left) > 0 {
			t.Errorf("%v is left", left)
		}
	})
}

func TestAStoppedProgramsWebhookDoesNotKeepItsObjects(t *testing.T) {
	dir := folder(t, map[string]string{
		"crd.yaml": crd("Gear"),
		"hook.yaml": `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: gears},
  webhooks: [{name: gears.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: system, name: gears}},
    rules: [{apiGroups: [example.com], apiVersions: [v1], resources: [gears], operations: [UPDATE, DELETE]}]}]}`,
	})
	spec := componenttest.Declare(t, dir, `{name: gears, command: ["false"], args: ["${{ ports.webhook }}"], install: [crd.yaml, hook.yaml]}`)
	instance, err := componenttest.Try(t, componenttest.Site(t, plane), spec)
	if err == nil {
		t.Fatal("the program runs")
	}
	ctx := t.Context()
	gears := plane.Kube.Dynamic.Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "gears"}).Namespace("default")
	gear := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Gear"}}
	gear.SetName("stuck")
	gear.SetFinalizers([]string{"example.com/never"})
	must(gears.Create(ctx, gear, metav1.CreateOptions{}))
	if err := poll.Until(ctx, 20*time.Millisecond, time.Minute, func(ctx context.Context) error {
		if err := gears.Delete(ctx, "stuck", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}); !apierrors.IsInternalError(err) {
			return fmt.Errorf("the webhook is not in the way: %w", err)
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}

	if err := instance.DeleteObjects(ctx); err != nil {
		t.Fatal(err)
	}
	if left := must(gears.List(ctx, metav1.ListOptions{})).Items; len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestBadInputNamesTheComponentAndTheCause(t *testing.T) {
	dir := folder(t, map[string]string{
		"op/go.mod":         "module example.com/op\ngo 1.24",
		"op/lib/lib.go":     "package lib",
		"op/cmd/bad/bad.go": "package main\nfunc main() { missing() }",
		"broken.yaml":       "kind: [",
		"empty.yaml":        "# nothing",
		"unserved.yaml":     "{apiVersion: example.org/v1, kind: Gadget, metadata: {name: a}}",
		"hook.yaml":         "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: a}, webhooks: [{clientConfig: {service: {name: a}}}]}",
	})
	for fields, want := range map[string]string{
		`source: nowhere`:                                             "nowhere: no such folder",
		`source: op, package: lib`:                                    "is package lib, which is not a program; set package to one of its main packages: cmd/bad",
		`source: op, package: cmd/bad`:                                "undefined: missing",
		`source: op, package: cmd/bad, install: [config/crd]`:         "there is no config/crd in " + filepath.Join(dir, "op") + " or in the scenario's folder",
		`command: [sleep, "600"], install: [broken.yaml]`:             "broken.yaml:1: not valid YAML",
		`command: [sleep, "600"], install: [empty.yaml]`:              "empty.yaml holds no object",
		`command: [sleep, "600"], install: [unserved.yaml]`:           `install Gadget a: no matches for kind "Gadget"`,
		`command: [sleep, "600"], install: [hook.yaml]`:               "cannot call this machine",
		`command: [no-such-program]`:                                  "executable file not found",
		`command: [sh, -c, "echo bad flag; exit 2"]`:                  "bad flag",
		`command: [sleep, "600"], env: {PORT: "${{ ports.health }}"}`: "did not get ready: after 1s, its health port is not ready",
	} {
		t.Run(fields, func(t *testing.T) {
			site := componenttest.Site(t, plane)
			site.Host = world.Host{}
			if strings.Contains(fields, "ports.health") {
				site.Timeout = time.Second
			}
			instance, err := componenttest.Try(t, site, componenttest.Declare(t, dir, "{name: op, "+fields+"}"))
			if err == nil || !strings.HasPrefix(err.Error(), "component op: ") || !strings.Contains(err.Error(), want) || instance.Program.Pid() != 0 {
				t.Errorf("want %q and no process, got %v", want, err)
			}
		})
	}
}

func TestTheClusterAPIRecipeConvertsAndAdmitsThroughItsProgram(t *testing.T) {
	instance := componenttest.Start(t, componenttest.Site(t, plane), componenttest.Declare(t, "", "{use: cluster-api}"))
	if got := instance.Report(); got != (reports.Component{Name: "cluster-api", Version: "v1.13.6", Real: true}) {
		t.Errorf("got %v", got)
	}
	ctx, admission := t.Context(), plane.Kube.Typed.AdmissionregistrationV1()
	must(admission.MutatingWebhookConfigurations().Get(ctx, "capi-mutating-webhook-configuration", metav1.GetOptions{}))
	must(admission.ValidatingWebhookConfigurations().Get(ctx, "capi-validating-webhook-configuration", metav1.GetOptions{}))

	// Only the conversion webhook can turn v1beta1's apiVersion into v1beta2's apiGroup.
	write := func(name string) error {
		_, err := plane.Kube.Typed.Discovery().RESTClient().Post().AbsPath("/apis/cluster.x-k8s.io/v1beta1/namespaces/default/clusters").
			Body(fmt.Appendf(nil, `{"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Cluster", "metadata": {"name": %q}, "spec": {"infrastructureRef":
				{"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "StubCluster", "name": "stub"}}}`, name)).DoRaw(ctx)
		return err
	}
	if err := write("first"); err != nil {
		t.Fatal(err)
	}
	clusters := plane.Kube.Dynamic.Resource(schema.GroupVersionResource{Group: "cluster.x-k8s.io", Version: "v1beta2", Resource: "clusters"})
	stored := must(clusters.Namespace("default").Get(ctx, "first", metav1.GetOptions{}))
	if group := nested.Text(stored.Object, "spec", "infrastructureRef", "apiGroup"); group != "infrastructure.cluster.x-k8s.io" {
		t.Errorf("got %v", stored.Object["spec"])
	}

	instance.Program.Stop()
	if write("second") == nil {
		t.Error("a write passed the stopped webhooks")
	}
	if err := errors.Join(instance.Program.Start(ctx), write("second")); err != nil {
		t.Error(err)
	}
}
