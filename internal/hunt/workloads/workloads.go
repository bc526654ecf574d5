// Package workloads holds the workloads that ship with `relapse hunt`. Each is ordinary
// use of a controller, with no check and no hint of any fault.
package workloads

import (
	"embed"
	"io/fs"
)

//go:embed */*.yaml
var files embed.FS

// Files holds a folder for each workload.
func Files() fs.FS { return files }
