// Package recipes holds the components that ship with relapse. Each is a YAML
// file with the params, needs and component that `use: NAME` adds to a scenario.
package recipes

import (
	"embed"
	"io/fs"
	"strings"

	"github.com/relapse/relapse/internal/text/suggest"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

//go:embed *.yaml
var files embed.FS

// Names lists the recipes.
func Names() []string {
	names, _ := fs.Glob(files, "*.yaml") // the pattern is well formed
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".yaml")
	}
	return names
}

// Read returns a recipe's document.
func Read(name string) (yamlfile.Node, error) {
	data, err := files.ReadFile(name + ".yaml")
	if err != nil {
		return yamlfile.Node{}, suggest.Unknown("recipe", name, Names())
	}
	return yamlfile.ParseOne("the recipe "+name, data)
}
