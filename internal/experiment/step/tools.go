package step

import (
	"io/fs"
	"os/exec"

	"github.com/relapse/relapse/internal/target/world"
)

// ToolUser is a step that runs a program which the user installs. Without that
// program, its scenario is skipped.
type ToolUser interface{ Tools() []Tool }

// Tool is such a program.
type Tool struct {
	// Program is looked for on PATH.
	Program string
	// Install says how to get it.
	Install string
	// Components are what the step lists for it, each of which may be the scenario's subject.
	Components []string
	// Needs is what the scenario must list for it.
	Needs []world.Need
}

// Missing says why the tool cannot run, or "" if it can.
func (t Tool) Missing() string {
	if _, err := exec.LookPath(t.Program); err != nil {
		return "needs " + t.Program + ", which is not on PATH; " + t.Install
	}
	return ""
}

// FolderReader is a step that takes a whole folder. Its files are then part of the scenario's digest.
type FolderReader interface {
	// Folder returns the field that names it, and that field's value.
	Folder() (field, path string)
	// SetFolder is given the files, and their absolute path unless they are in the catalog.
	SetFolder(files fs.FS, dir string) error
}
