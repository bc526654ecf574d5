package kubebuilder

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const (
	crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
  spec: {group: example.com, names: {kind: Widget}, versions: [{name: v1, served: true, schema: {openAPIV3Schema: {properties: {spec: {
    required: [size, count], properties: {size: {enum: [small]}, count: {type: integer, minimum: 2}, colour: {type: string}}}}}}}]}}`
	webhook = "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: a}}"
)

func inspect(t *testing.T, files map[string]string) (*Project, error) {
	t.Helper()
	dir, tree := t.TempDir(), fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return Inspect(dir)
}

func TestAnOlderLayoutIsPiecedTogether(t *testing.T) {
	p, err := inspect(t, map[string]string{
		"cmd/tool/main.go":                  "package main",
		"main.go":                           `package main; func main() { flag.StringVar(&a, "metrics-addr", ":8080", ""); flag.Bool("enable-leader-election", true, ""); ctrl.NewManager(nil, ctrl.Options{Port: 9444}) }`,
		"config/default/kustomization.yaml": "resources: [../gone]",
		"config/crd/bases/widgets.yaml":     crd,
		"config/webhook/manifests.yaml":     webhook,
	})
	if err != nil {
		t.Fatal(err)
	}
	if p.Package != "." || p.WebhookPort != 9444 || !slices.Equal(p.Install, []string{"config/crd", "config/webhook"}) ||
		!slices.Equal(p.Args, []string{"--enable-leader-election=false", "--metrics-addr=127.0.0.1:${{ ports.metrics }}"}) || len(p.Warnings) != 3 {
		t.Errorf("got %+v", p)
	}
	if got := p.Samples[0].Object["spec"]; !reflect.DeepEqual(got, map[string]any{"size": "small", "count": int64(2)}) {
		t.Errorf("the made-up spec is %v", got)
	}
}

func TestAFlagFreesTheWebhookPort(t *testing.T) {
	p, err := inspect(t, map[string]string{
		"cmd/main.go":                   `package main; func main() { flag.IntVar(&a, "webhook-port", 9443, ""); flag.StringVar(&b, "webhook-cert-path", "", "") }`,
		"config/crd/bases/widgets.yaml": crd,
		"config/webhook/manifests.yaml": webhook,
	})
	if err != nil || p.WebhookPort != 0 || !slices.Equal(p.Args, []string{"--webhook-cert-path=${{ certDir }}", "--webhook-port=${{ ports.webhook }}"}) {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestWhatIsNoProjectSaysWhy(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"has no main package":            {"lib.go": "package lib"},
		"run `make manifests`":           {"main.go": "package main"},
		"widgets.yaml:1: not valid YAML": {"main.go": "package main", "config/crd/bases/widgets.yaml": "kind: ["},
	} {
		if _, err := inspect(t, files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
