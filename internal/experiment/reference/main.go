// Command reference writes what is generated from the source: the JSON Schemas,
// the step reference and the catalog page. Run it in the root of the checkout.
package main

import (
	"fmt"
	"os"
	"path/filepath"
)

func main() {
	files, err := generate(".")
	for name, content := range files {
		if err == nil {
			err = os.WriteFile(name, []byte(content), 0o644)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// generate returns the content of each generated file, by its path below root.
func generate(root string) (map[string]string, error) {
	docs, err := readComments(filepath.Join(root, "internal"))
	if err != nil {
		return nil, err
	}
	catalog, err := catalogPage()
	if err != nil {
		return nil, err
	}
	return map[string]string{
		"cmd/relapse/schemas/scenario.json": scenarioSchema(docs),
		"cmd/relapse/schemas/gate.json":     gateSchema(docs),
		"docs/steps.md":                     stepsPage(docs),
		"docs/catalog.md":                   catalog,
	}, nil
}
