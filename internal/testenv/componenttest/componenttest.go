// Package componenttest runs components, written as in a scenario file, on a
// real control plane and without the engine.
package componenttest

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/component"
	"github.com/relapse/relapse/internal/component/controlplane"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/redact"
)

// Site returns a site on plane, whose namespace is default.
func Site(t *testing.T, plane *controlplane.Plane) *component.Site {
	builder := &component.Builder{}
	t.Cleanup(func() { _ = builder.Close() })
	return &component.Site{
		Builder: builder, Programs: plane.Programs, Kube: plane.Kube, Kubeconfig: plane.KubeconfigFile, Namespace: metav1.NamespaceDefault,
		Host: world.Host{Address: "127.0.0.1", Bind: "127.0.0.1"}, Rediscover: plane.Rediscover,
		Timeout: 2 * time.Minute, Secrets: &redact.Set{}, Note: func(text string) { t.Log(text) },
	}
}

// Declare reads one entry of components, in flow style, of a scenario in dir.
// An empty dir stands for a new folder.
func Declare(t *testing.T, dir, entry string) *component.Spec {
	t.Helper()
	if dir == "" {
		dir = t.TempDir()
	}
	file := filepath.Join(dir, scenario.FileName)
	text := "{apiVersion: relapse/v1, kind: Scenario, name: test, components: [" + entry + "],\n" +
		`expect: [{name: unused, always: {of: {apiVersion: v1, kind: Pod}, all: "true"}}]}`
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	found, err := scenario.Library{Catalog: fstest.MapFS{}}.Find(file)
	if err != nil {
		t.Fatal(err)
	}
	programs, err := found[0].Programs(nil, true)
	if err != nil {
		t.Fatal(err)
	}
	return &programs.Components[0].Spec
}

// Try starts a component that ends with the test.
func Try(t *testing.T, site *component.Site, spec *component.Spec) (*component.Instance, error) {
	t.Helper()
	instance, err := site.Add(spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(instance.Close)
	return instance, site.Start(t.Context(), instance)
}

// Start is Try for a component that must get to work.
func Start(t *testing.T, site *component.Site, spec *component.Spec) *component.Instance {
	t.Helper()
	instance, err := Try(t, site, spec)
	if err != nil {
		t.Fatal(err)
	}
	return instance
}
