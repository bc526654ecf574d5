// Package manifest reads Kubernetes objects from scenario files and applies them.
package manifest

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/kube/manifests"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// Source is Kubernetes objects, written in place or kept in a file.
type Source struct {
	// File holds manifests, or is a folder of them or a kustomization. Its path is
	// relative to the file that names it.
	File string `json:"file,omitempty"`
	// Object is one manifest, written in place.
	Object yamlfile.Node `json:"object,omitzero"`

	objects []*unstructured.Unstructured
}

// Load reads the objects. open returns the documents of a file, params filled in.
func (s *Source) Load(open func(name string) ([]yamlfile.Node, error)) (err error) {
	if (s.File == "") == s.Object.IsNull() {
		return errors.New(`give either "file" or "object"`)
	}
	docs := []yamlfile.Node{s.Object}
	if s.File != "" {
		if docs, err = open(s.File); err != nil {
			return yamlfile.InField("file", err)
		}
	}
	if s.objects, err = manifests.Objects(docs); err != nil {
		return err
	}
	if len(s.objects) == 0 {
		return yamlfile.InField("file", errors.New(s.File+" holds no object"))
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
