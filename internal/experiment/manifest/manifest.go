// Package manifest reads Kubernetes objects from scenario files and applies them.
package manifest

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/relapse/relapse/internal/text/yamlfile"
)

// Source is Kubernetes objects, written in place or kept in a file.
type Source struct {
	// File holds manifests. Its path is relative to the file that names it.
	File string `json:"file,omitempty"`
	// Object is one manifest, written in place.
	Object yamlfile.Node `json:"object,omitzero"`

	objects []*unstructured.Unstructured
}

// Load reads the objects. open returns the documents of a file, params filled in.
func (s *Source) Load(open func(name string) ([]yamlfile.Node, error)) error {
	if (s.File == "") == s.Object.IsNull() {
		return errors.New(`give either "file" or "object"`)
	}
	docs := []yamlfile.Node{s.Object}
	if s.File != "" {
		var err error
		if docs, err = open(s.File); err != nil {
			return yamlfile.InField("file", err)
		}
	}
	s.objects = nil
	if err := s.add(docs); err != nil {
		return err
	}
	if len(s.objects) == 0 {
		return yamlfile.InField("file", errors.New(s.File+" holds no object"))
	}
	return nil
}

func (s *Source) add(docs []yamlfile.Node) error {
	for _, doc := range docs {
		fields, ok := doc.JSON().(map[string]any)
		if !ok {
			return doc.Errorf("expected a Kubernetes object, with apiVersion, kind and metadata")
		}
		object := &unstructured.Unstructured{Object: fields}
		if items, ok := doc.Get("items"); ok && object.IsList() && object.GetName() == "" {
			if err := s.add(items.Items()); err != nil {
				return err
			}
			continue
		}
		if _, err := schema.ParseGroupVersion(object.GetAPIVersion()); err != nil || object.GetAPIVersion() == "" || object.GetKind() == "" {
			return doc.Errorf("an object needs apiVersion and kind")
		}
		if object.GetName() == "" && object.GetGenerateName() == "" {
			return doc.Errorf("this %s needs metadata.name, as text", object.GetKind())
		}
		s.objects = append(s.objects, object)
	}
	return nil
}

// Objects returns copies of the objects, in order.
func (s *Source) Objects() []*unstructured.Unstructured {
	copies := make([]*unstructured.Unstructured, len(s.objects))
	for i, object := range s.objects {
		copies[i] = object.DeepCopy()
	}
	return copies
}

// Name is how messages refer to a Kubernetes object.
func Name(object *unstructured.Unstructured) string {
	return object.GetKind() + " " + object.GetName()
}
