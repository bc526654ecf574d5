// Package capitest gives tests a real management cluster with one Cluster in it.
package capitest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/relapse/relapse/internal/component/controlplane"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/testenv/componenttest"
	"github.com/relapse/relapse/internal/testenv/planetest"
)

// Cluster is the name of the Cluster, in the default namespace.
const Cluster = "demo"

const objects = `
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: StubCluster
metadata: {name: demo}
spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: StubMachineTemplate
metadata: {name: small}
spec: {template: {spec: {size: small}}}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: demo}
spec:
  infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: StubCluster, name: demo}
`

// Management is a cluster that runs Cluster API.
type Management struct{ Kube *kube.Client }

// Start runs a release of Cluster API on a local control plane, until the test ends.
func Start(t *testing.T, version string) Management {
	t.Helper()
	plane := planetest.StartWith(t, controlplane.Options{LateManager: true})
	site := componenttest.Site(t, plane)
	componenttest.Start(t, site, componenttest.Declare(t, "", fmt.Sprintf("{use: cluster-api, version: %q}", version)))
	m := Management{plane.Kube}
	m.create(t, strings.NewReader(objects))
	return m
}

// Apply creates the objects in a file.
func (m Management) Apply(t *testing.T, path string) {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	m.create(t, file)
}

func (m Management) create(t *testing.T, manifests io.Reader) {
	t.Helper()
	for decoder := yaml.NewYAMLToJSONDecoder(manifests); ; {
		var o unstructured.Unstructured
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return
		}
		var resource kube.Resource
		if err == nil {
			resource, err = m.Kube.Find(t.Context(), o.GroupVersionKind())
		}
		if err == nil {
			_, err = m.Kube.In(resource, metav1.NamespaceDefault).Create(t.Context(), &o, metav1.CreateOptions{})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// Objects is the client for one of Cluster API's kinds.
func (m Management) Objects(kind string) dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: hazards.ClusterAPIGroup, Version: "v1beta1", Resource: strings.ToLower(kind) + "s"}
	return m.Kube.Dynamic.Resource(resource).Namespace(metav1.NamespaceDefault)
}

// List returns the objects of a kind.
func (m Management) List(t *testing.T, kind string) []unstructured.Unstructured {
	t.Helper()
	list, err := m.Objects(kind).List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return list.Items
}

// Group returns a MachineSet or MachineDeployment that asks for one Machine.
func Group(kind, name string, selector metav1.LabelSelector, labels map[string]string) *unstructured.Unstructured {
	type object = map[string]any
	selection, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&selector)
	o := &unstructured.Unstructured{Object: object{
		"apiVersion": hazards.ClusterAPIGroup + "/v1beta1", "kind": kind, "metadata": object{"name": name},
		"spec": object{"clusterName": Cluster, "replicas": int64(1), "selector": selection, "template": object{"spec": object{
			"clusterName": Cluster, "bootstrap": object{"dataSecretName": "none"},
			"infrastructureRef": object{"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "StubMachineTemplate", "name": "small"},
		}}},
	}}
	_ = unstructured.SetNestedStringMap(o.Object, labels, "spec", "template", "metadata", "labels")
	return o
}
