package kubebuilder

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/kube/manifests"
	"github.com/relapse/relapse/internal/text/nested"
)

// findSamples takes one object of each kind from config/samples. If there is
// none, it makes one up from the first CRD's schema.
func (p *Project) findSamples() error {
	objects, err := manifests.Read(filepath.Join(p.dir, "config", "samples"), nil)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		p.Warnings = append(p.Warnings, fmt.Sprintf("config/samples is left out: %v", err))
	}
	crds := p.ofKind("CustomResourceDefinition")
	for _, crd := range crds {
		i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return schemaOf(crd, o) != nil })
		if i >= 0 {
			p.addSample(objects[i], schemaOf(crd, objects[i]))
		}
	}
	if len(p.Samples) > 0 {
		return nil
	}
	for _, version := range nested.Objects(crds[0].Object, "spec", "versions") {
		sample := &unstructured.Unstructured{}
		sample.SetAPIVersion(nested.Text(crds[0].Object, "spec", "group") + "/" + nested.Text(version, "name"))
		sample.SetKind(nested.Text(crds[0].Object, "spec", "names", "kind"))
		sample.SetName("sample")
		if schema := schemaOf(crds[0], sample); schema != nil {
			p.addSample(sample, schema)
			p.Warnings = append(p.Warnings, fmt.Sprintf("config/samples has no %s, so one is made up from its schema", sample.GetKind()))
			return nil
		}
	}
	return fmt.Errorf("the CRD %s serves no version with a schema", crds[0].GetName())
}

// addSample fills in a spec that is still as scaffolded: only a comment, and so null.
func (p *Project) addSample(sample *unstructured.Unstructured, schema map[string]any) {
	if spec, ok := nested.Get(schema, "properties", "spec").(map[string]any); ok && sample.Object["spec"] == nil {
		sample.Object["spec"] = leastValue(spec)
	}
	sample.SetNamespace("")
	if sample.GetName() == "" {
		sample.SetName(strings.TrimSuffix(sample.GetGenerateName(), "-"))
		sample.SetGenerateName("")
	}
	p.Samples = append(p.Samples, sample)
}

// schemaOf returns nil unless the CRD serves the object's kind and version.
func schemaOf(crd, object *unstructured.Unstructured) map[string]any {
	kind := object.GroupVersionKind()
	if kind.Group != nested.Text(crd.Object, "spec", "group") || kind.Kind != nested.Text(crd.Object, "spec", "names", "kind") {
		return nil
	}
	for _, version := range nested.Objects(crd.Object, "spec", "versions") {
		if version["name"] == kind.Version && version["served"] == true {
			schema, _ := nested.Get(version, "schema", "openAPIV3Schema").(map[string]any)
			return schema
		}
	}
	return nil
}

// leastValue returns a value that has the required fields of a schema, and no more.
func leastValue(schema map[string]any) any {
	if value, ok := schema["default"]; ok {
		return value
	}
	if choices, _ := schema["enum"].([]any); len(choices) > 0 {
		return choices[0]
	}
	switch schema["type"] {
	case "string":
		return "sample"
	case "integer", "number":
		if least, ok := schema["minimum"]; ok {
			return least
		}
		return int64(1)
	case "boolean":
		return false
	case "array":
		item, _ := schema["items"].(map[string]any)
		return []any{leastValue(item)}
	}
	object := map[string]any{}
	required, _, _ := unstructured.NestedStringSlice(schema, "required")
	for _, name := range required {
		property, _ := nested.Get(schema, "properties", name).(map[string]any)
		object[name] = leastValue(property)
	}
	return object
}
