package scenario

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// prepare notes the tools that a step runs, and finds the folder that it reads.
func (b binder) prepare(value any) error {
	if user, ok := value.(step.ToolUser); ok {
		for _, tool := range user.Tools() {
			for _, need := range tool.Needs {
				if !slices.Contains(b.Needs, need) {
					return fmt.Errorf(`for this step, add %s to "needs"`, need)
				}
			}
			b.programs.Tools = append(b.programs.Tools, tool)
		}
	}
	if reader, ok := value.(step.FolderReader); ok {
		field, name := reader.Folder()
		return yamlfile.InField(field, b.giveFolder(reader, name))
	}
	return nil
}

// giveFolder looks in the scenario's folder. A path from --set starts in the caller's.
func (b binder) giveFolder(reader step.FolderReader, name string) (err error) {
	home, dir := b.from, ""
	for param, value := range b.values {
		if _, declared := b.Params[param]; declared && value == name && value != b.Params[param] && value != b.Control.Params[param] {
			home = folder{dir: "."}
		}
	}
	var tree fs.FS
	if home.catalog != nil {
		tree, err = fs.Sub(home.catalog, home.path(name))
	} else if dir, err = filepath.Abs(home.path(name)); err == nil {
		tree = os.DirFS(dir)
	}
	if err != nil {
		return err
	}
	entries, err := fs.ReadDir(tree, ".")
	if err != nil {
		return fmt.Errorf("%s is not a folder that can be read", home.path(name))
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") && !strings.Contains(entry.Name(), "state") {
			_, _ = b.files.read(home, path.Join(name, entry.Name())) // only for the digest
		}
	}
	return reader.SetFolder(tree, dir)
}

// toolComponents lists what the scenario's tools add to an arm's components.
func (s *Scenario) toolComponents() (names []string) {
	programs, _ := s.Programs(nil, true) // Check reports any error
	for _, tool := range programs.Tools {
		names = append(names, tool.Components...)
	}
	return names
}
