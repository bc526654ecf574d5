// Package scenarios holds the built-in catalog, runs scenarios as a library, and
// is where users' own steps meet the engine.
package scenarios

import (
	"embed"
	"io/fs"
)

//go:embed catalog
var catalog embed.FS

// Catalog returns the built-in scenarios: a folder for each, with its manifests.
func Catalog() fs.FS {
	folders, _ := fs.Sub(catalog, "catalog") // the name is a valid path
	return folders
}
