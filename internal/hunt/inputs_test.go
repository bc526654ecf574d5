package hunt

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"go.yaml.in/yaml/v3"

	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/steps"
)

func TestAFindingGetsTheFilesThatItsInputNamesAndNoOthers(t *testing.T) {
	root := t.TempDir()
	files := fstest.MapFS{"project/test/work.yaml": {Data: []byte(`
apiVersion: relapse/v1
kind: Scenario
name: private
params: {version: v1}
components:
  - {name: built, source: .., install: [../config/crd.yaml]}
  - {name: plain, command: ["./operator-${{ version }}"]}
exercise:
  - run: {command: [sh, -c, "./go.sh && ../tool"]}
  - apply: {file: my widget.yaml}
`)}, "project/test/go.sh": {Data: []byte("cat lib/more.txt\n"), Mode: 0o755}}
	for _, name := range []string{"go.mod", "tool", "config/crd.yaml", "test/operator-v1", "test/operator-v2", "test/lib/more.txt", "test/my widget.yaml", "test/private/key", "test/.env"} {
		files["project/"+name] = &fstest.MapFile{}
	}
	if err := os.CopyFS(root, files); err != nil {
		t.Fatal(err)
	}
	input, err := findWorkload(scenario.Library{Catalog: fstest.MapFS{}, Kinds: steps.Builtin()}, filepath.Join(root, "project/test/work.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	document, err := copyInputs(input, input.Document.Node, folder, folder)
	if err != nil {
		t.Fatal(err)
	}
	var copied []string
	_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			copied = append(copied, name)
		}
		return nil
	})
	if want := []string{"go.sh", "lib/more.txt", "my widget.yaml", "operator-v1", "operator-v2", "outside/config/crd.yaml"}; !slices.Equal(copied, want) {
		t.Errorf("copied %q, want %q", copied, want)
	}
	if info, err := os.Stat(filepath.Join(folder, "go.sh")); err != nil || info.Mode()&0o100 == 0 {
		t.Errorf("the script cannot be run: %v", err)
	}
	text, _ := yaml.Marshal(document)
	for _, want := range []string{"source: " + root + "/project,", "outside/config/crd.yaml", "./go.sh && " + root + "/project/tool"} {
		if !strings.Contains(string(text), want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}
