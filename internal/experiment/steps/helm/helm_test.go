package helm

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/cleanup/journal"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/testenv/planetest"
	"github.com/relapse/relapse/internal/testenv/steptest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// load reads a helm step, beside a values file as Windows saves it.
func load(t *testing.T, fields string) (step.Step, error) {
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS("testdata")))
	must(0, os.WriteFile(filepath.Join(dir, "prod.yaml"), []byte("\ufefftier: silver\r\nsize: large\r\n"), 0o644))
	text := "{apiVersion: relapse/v1, kind: Scenario, name: s, setup: [{helm: " + fields + "}], expect: [{name: x, settles: {of: {apiVersion: v1, kind: Pod}}}]}"
	must(0, os.WriteFile(filepath.Join(dir, scenario.FileName), []byte(text), 0o644))
	s := must(scenario.Library{Catalog: fstest.MapFS{}, Kinds: Kinds()}.Find(dir))[0]
	script, err := s.Bind(nil, scenario.Place{}, true)
	if err != nil {
		return nil, err
	}
	return script.Setup[0].Build()
}

func TestMistakesShowAtLoad(t *testing.T) {
	for fields, want := range map[string]string{
		"{chart: charts/a, module: example.com/a}":              `needs a "version"`,
		"{chart: ../a, module: example.com/a, version: v1.0.0}": "not a folder inside the module",
		"{chart: ./absent}":                   `there is no chart "./absent"`,
		"{chart: --post-renderer=a/b}":        "there is no chart",
		"{chart: chart, values: absent.yaml}": "cannot read",
		"{chart: chart, release: --atomic}":   "cannot name a release",
	} {
		if _, err := load(t, fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", fields, err, want)
		}
	}
}

func TestWhatHelmDoesIsUndone(t *testing.T) {
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip("helm is not on PATH")
	}
	t.Setenv("RELAPSE_STATE", t.TempDir())
	t.Setenv("HELM_KUBECONTEXT", "production")
	plane, ctx := planetest.Start(t), t.Context()
	// session returns an arm whose changes are journalled, and their undo.
	session := func(name string) (do func(string) []string, undo func(context.Context) error) {
		arm, log := steptest.New(t, plane, nil), journal.New(ctx, name)
		scope := log.Scope(journal.Site{Kube: plane.Kube, DefaultTimeout: time.Minute})
		arm.World.Kube = must(scope.Kube())
		return func(fields string) []string { return must(must(load(t, fields)).Do(ctx, arm.Arm)) }, func(ctx context.Context) error {
			arm.World.Kube = plane.Kube
			return scope.Undo(ctx)
		}
	}
	settings := func() string {
		data := must(plane.Kube.Typed.CoreV1().ConfigMaps("default").Get(ctx, "settings", metav1.GetOptions{})).Data
		return data["tier"] + " " + data["size"]
	}

	install, undoInstall := session("install")
	if changed := install("{chart: chart, namespace: default, values: [prod.yaml, {tier: gold}]}"); len(changed) != 1 || settings() != "gold large" {
		t.Fatalf("the install changed %v, and the settings are %s", changed, settings())
	}
	upgrade, undoUpgrade := session("upgrade")
	if changed := upgrade("{chart: chart, namespace: default}"); len(changed) != 1 {
		t.Errorf("the upgrade changed %v", changed)
	}
	if changed := upgrade("{chart: chart, namespace: default}"); len(changed) != 0 || settings() != "bronze small" {
		t.Errorf("the same upgrade again changed %v, and the settings are %s", changed, settings())
	}
	must(0, undoUpgrade(ctx))
	records := must(plane.Kube.Typed.CoreV1().Secrets("default").List(ctx, metav1.ListOptions{})).Items
	if settings() != "gold large" || len(records) != 1 || records[0].Labels["status"] != "deployed" {
		t.Errorf("after the undo of the upgrade the settings are %s, with %d records of the release", settings(), len(records))
	}

	paths := []string{
		"/api/v1/namespaces/default/configmaps/settings", "/api/v1/namespaces/default/secrets/sh.helm.release.v1.app.v1",
		"/apis/rbac.authorization.k8s.io/v1/clusterroles/shop-kept", "/apis/rbac.authorization.k8s.io/v1/clusterroles/shop-hook",
		"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/carts.shop.example.com",
	}
	get := func(path string) error {
		return plane.Kube.Typed.Discovery().RESTClient().Get().AbsPath(path).Do(ctx).Error()
	}
	for _, path := range paths {
		must(0, get(path))
	}
	must(0, undoInstall(ctx))
	for _, path := range paths {
		if err := get(path); !apierrors.IsNotFound(err) {
			t.Errorf("%s is left: %v", path, err)
		}
	}
}
