// Package manifests reads Kubernetes objects from files, folders and kustomizations.
package manifests

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/relapse/relapse/internal/text/textfile"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// Expand fills values into one text of a manifest, as for ${{ name }}.
type Expand func(text string) (string, error)

// Read returns the objects at path: those of a file, of the YAML and JSON files
// in and below a folder, or of the kustomization that a folder holds. expand may be nil.
func Read(path string, expand Expand) ([]*unstructured.Unstructured, error) {
	docs, err := reader{filesys.MakeFsOnDisk(), expand, os.ReadFile}.read(path)
	if err != nil {
		return nil, err
	}
	return Objects(docs)
}

// IsTree says whether path is a folder or a kustomization, and not a plain file.
func IsTree(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (info.IsDir() || slices.Contains(konfig.RecognizedKustomizationFileNames(), info.Name()))
}

// ReadTree returns the documents of a folder or a kustomization, in an order in which
// they can be applied. It gets each file from readFile.
func ReadTree(path string, expand Expand, readFile func(string) ([]byte, error)) ([]yamlfile.Node, error) {
	docs, err := reader{filesys.MakeFsOnDisk(), expand, readFile}.read(path)
	slices.SortStableFunc(docs, func(a, b yamlfile.Node) int { return turn(a) - turn(b) })
	return docs, err
}

// turn puts first what other objects need, and last what could refuse them.
func turn(doc yamlfile.Node) int {
	kind, ok := doc.Get("kind")
	if !ok {
		return 0
	}
	switch kind.Value {
	case "Namespace", "CustomResourceDefinition":
		return -2
	case "ServiceAccount", "PriorityClass", "StorageClass", "ConfigMap", "Secret":
		return -1
	case "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return 1
	}
	return 0
}

// reader is also the file system that kustomize sees.
type reader struct {
	filesys.FileSystem
	expand   Expand
	readFile func(string) ([]byte, error)
}

func (r reader) read(path string) ([]yamlfile.Node, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case slices.Contains(konfig.RecognizedKustomizationFileNames(), info.Name()):
		return r.kustomize(filepath.Dir(path))
	case !info.IsDir():
		data, err := r.readFile(path)
		if err != nil {
			return nil, err
		}
		return r.parse(path, data)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return slices.Contains(konfig.RecognizedKustomizationFileNames(), e.Name()) }) {
		return r.kustomize(path)
	}
	var docs []yamlfile.Node
	for _, entry := range entries {
		manifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(entry.Name())))
		if strings.HasPrefix(entry.Name(), ".") || !manifest && !entry.IsDir() {
			continue
		}
		more, err := r.read(filepath.Join(path, entry.Name()))
		if err != nil {
			return nil, err
		}
		docs = append(docs, more...)
	}
	return docs, nil
}

func (r reader) parse(path string, data []byte) ([]yamlfile.Node, error) {
	docs, err := yamlfile.Parse(path, data)
	for i := 0; err == nil && r.expand != nil && i < len(docs); i++ {
		docs[i], err = docs[i].Rewrite(r.expand)
	}
	return docs, err
}

func (r reader) kustomize(dir string) ([]yamlfile.Node, error) {
	var text []byte
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(r, dir)
	if err == nil {
		text, err = built.AsYaml()
	}
	if err != nil {
		return nil, fmt.Errorf("kustomize %s: %w", dir, err)
	}
	return yamlfile.Parse("the output of kustomize "+dir, text)
}

// ReadFile gives kustomize plain UTF-8, with values filled in. Afterwards would
// be too late: kustomize drops the quotes that make a value text.
func (r reader) ReadFile(path string) ([]byte, error) {
	data, err := r.readFile(path)
	if extension := filepath.Ext(path); err != nil || extension != ".yaml" && extension != ".yml" {
		return data, err
	}
	if data, err = textfile.Decode(data); err != nil || r.expand == nil || !bytes.Contains(data, []byte("${{")) {
		return data, err
	}
	docs, err := r.parse(path, data)
	texts := make([][]byte, len(docs))
	for i := 0; err == nil && i < len(docs); i++ {
		texts[i], err = yaml.Marshal(docs[i].JSON())
	}
	return bytes.Join(texts, []byte("---\n")), err
}

// Objects returns the objects in documents, with lists taken apart.
func Objects(docs []yamlfile.Node) (objects []*unstructured.Unstructured, err error) {
	for _, doc := range docs {
		fields, ok := doc.JSON().(map[string]any)
		if !ok {
			return nil, doc.Errorf("expected a Kubernetes object, with apiVersion, kind and metadata")
		}
		object := &unstructured.Unstructured{Object: fields}
		if items, ok := doc.Get("items"); ok && object.IsList() && object.GetName() == "" {
			listed, err := Objects(items.Items())
			if err != nil {
				return nil, err
			}
			objects = append(objects, listed...)
			continue
		}
		if _, err := schema.ParseGroupVersion(object.GetAPIVersion()); err != nil || object.GetAPIVersion() == "" || object.GetKind() == "" {
			return nil, doc.Errorf("an object needs apiVersion and kind")
		}
		if object.GetName() == "" && object.GetGenerateName() == "" {
			return nil, doc.Errorf("this %s needs metadata.name, as text", object.GetKind())
		}
		objects = append(objects, object)
	}
	return objects, nil
}
