package component

import (
	"encoding/base64"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/text/nested"
)

// Manifests is a component's objects, sorted by when they are installed.
type Manifests struct {
	CRDs []*unstructured.Unstructured
	// Others come before the program starts, namespaces first.
	Others []*unstructured.Unstructured
	// Webhooks are admission webhook configurations. They come last, so that
	// they stand in the way of nothing above.
	Webhooks []*unstructured.Unstructured
	// LeftOut would run the controller in a pod, or serve that pod.
	LeftOut []*unstructured.Unstructured
}

func isCRD(object *unstructured.Unstructured) bool {
	return object.GetKind() == "CustomResourceDefinition"
}

func sortOut(objects []*unstructured.Unstructured) (m Manifests) {
	var namespaces []*unstructured.Unstructured
	for _, object := range objects {
		list := &m.Others
		switch kind := object.GroupVersionKind(); {
		case isCRD(object):
			list = &m.CRDs
		case kind.Group == "" && kind.Kind == "Namespace":
			list = &namespaces
		case kind.Group == "admissionregistration.k8s.io" && (kind.Kind == "MutatingWebhookConfiguration" || kind.Kind == "ValidatingWebhookConfiguration"):
			list = &m.Webhooks
		case kind.Group == "apps", kind.Group == "cert-manager.io" && !defines(objects, kind.Group), kind.Kind == "ServiceMonitor" && !defines(objects, kind.Group):
			list = &m.LeftOut
		}
		*list = append(*list, object)
	}
	m.Others = append(namespaces, m.Others...)
	return m
}

func defines(objects []*unstructured.Unstructured, group string) bool {
	return slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool {
		return isCRD(o) && nested.Text(o.Object, "spec", "group") == group
	})
}

// Installed lists what is written to the cluster, in order.
func (m Manifests) Installed() []*unstructured.Unstructured {
	return slices.Concat(m.CRDs, m.Others, m.Webhooks)
}

// AddsKinds says whether there is a CRD that serves anything.
func (m Manifests) AddsKinds() bool {
	return slices.ContainsFunc(m.CRDs, func(crd *unstructured.Unstructured) bool { return len(ServedKinds(crd)) > 0 })
}

// HasWebhooks says whether the API server must call the program, for admission or conversion.
func (m Manifests) HasWebhooks() bool { return len(m.serviceCalls()) > 0 }

// serviceCalls returns each clientConfig that names a Service. One with a URL
// leads elsewhere on purpose.
func (m Manifests) serviceCalls() (calls []map[string]any) {
	add := func(holder map[string]any, keys ...string) {
		if config, _ := nested.Get(holder, keys...).(map[string]any); config["service"] != nil {
			calls = append(calls, config)
		}
	}
	for _, crd := range m.CRDs {
		add(crd.Object, "spec", "conversion", "webhook", "clientConfig")
	}
	for _, configuration := range m.Webhooks {
		for _, webhook := range nested.Objects(configuration.Object, "webhooks") {
			add(webhook, "clientConfig")
		}
	}
	return calls
}

// redirect leads every call of a Service to server, as envtest does. Package
// envtest itself is not linked: as it loads, it makes a folder, and panics
// where it cannot, as in a container with a read-only file system.
func (m Manifests) redirect(server string, ca []byte) {
	for _, config := range m.serviceCalls() {
		config["url"] = server + nested.Text(config, "service", "path")
		config["caBundle"] = base64.StdEncoding.EncodeToString(ca)
		delete(config, "service")
	}
	// On a cluster that has cert-manager, it would put its own authority back.
	for _, object := range slices.Concat(m.CRDs, m.Webhooks) {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", "cert-manager.io/inject-ca-from")
	}
}

// dropDescriptions takes the prose out of a schema. It is two thirds of the
// bytes, which the API server would parse, store and serve in every arm.
func dropDescriptions(schema any) {
	switch schema := schema.(type) {
	case map[string]any:
		if _, prose := schema["description"].(string); prose {
			delete(schema, "description")
		}
		for key, inner := range schema {
			if key != "default" && key != "enum" { // these hold values, which may have a field of that name
				dropDescriptions(inner)
			}
		}
	case []any:
		for _, inner := range schema {
			dropDescriptions(inner)
		}
	}
}
