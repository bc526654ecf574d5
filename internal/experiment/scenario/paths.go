package scenario

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/kube/manifests"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// folderOf returns where a path starts: beside the file that names it. One that
// --set has given may start in the caller's folder, and for a scenario of the
// catalog does so first.
func (b binder) folderOf(name string) folder {
	caller := folder{dir: "."}
	if b.isFromSet(name) && (b.from.catalog != nil && caller.has(name) || !b.from.has(name)) {
		return caller
	}
	return b.from
}

func (b binder) isFromSet(value string) bool {
	for param, usual := range b.defaults() {
		// The control's own value is the scenario's too, but not in the other arm.
		if b.values[param] == value && value != usual && (value != b.Control.Params[param] || b.usersValues) {
			return true
		}
	}
	return false
}

func (f folder) has(name string) bool {
	file, err := f.open(name)
	return err == nil && file.Close() == nil
}

// manifests returns the documents of a file, a folder or a kustomization.
func (b binder) manifests(name string, e *expander) ([]yamlfile.Node, error) {
	b.from = b.folderOf(name)
	if b.from.catalog != nil || !manifests.IsTree(b.from.path(name)) {
		return b.documents(name, e)
	}
	return manifests.ReadTree(b.from.path(name), e.expand, func(path string) ([]byte, error) { return b.files.read(folder{}, path) })
}

// stepFiles implements step.Files.
type stepFiles struct {
	b binder
	e *expander
}

func (s stepFiles) OnDisk(name string) string {
	from := s.b.folderOf(name)
	path, err := filepath.Abs(from.path(name))
	if err != nil || from.catalog != nil || !from.has(name) {
		return ""
	}
	return path
}

func (s stepFiles) Read(name string) ([]byte, error) { return s.b.files.read(s.b.folderOf(name), name) }

func (s stepFiles) Objects(name string) ([]*unstructured.Unstructured, error) {
	docs, err := s.b.manifests(name, s.e)
	if err != nil {
		return nil, err
	}
	objects, err := manifests.Objects(docs)
	if err == nil && len(objects) == 0 {
		err = fmt.Errorf("%s holds no object", name)
	}
	return objects, err
}

// Note reads the files at and below a path, for the digest alone. What cannot be
// read is reported by the program that needs it.
func (s stepFiles) Note(path string) {
	_, _ = s.b.files.read(folder{}, path)
	_ = fs.WalkDir(os.DirFS(path), ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && entry.Name()[0] == '.' && file != ".":
			return fs.SkipDir
		case entry.Type().IsRegular():
			_, _ = s.b.files.read(folder{}, filepath.Join(path, file))
		}
		return nil
	})
}
