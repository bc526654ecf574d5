package programs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	gobuild "go/build"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Main says where a source tree keeps its program.
type Main struct {
	// Package is the folder of the main package, from the root.
	Package string
	// Roots are folders of the tree to try as its root, in order. The default is the top.
	Roots []string
}

// Root returns the first root that holds the program. what names the tree in an error.
func (m Main) Root(tree, what string) (string, error) {
	if info, err := os.Stat(tree); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s: no such folder", what)
	}
	roots := m.Roots
	if len(roots) == 0 {
		roots = []string{"."}
	}
	for _, root := range roots {
		if packageName(filepath.Join(tree, root, m.Package)) == "main" {
			return root, nil
		}
	}
	folder := path.Join(roots[0], m.Package)
	problem := fmt.Sprintf("%s has no Go package in %q", what, folder)
	if name := packageName(filepath.Join(tree, folder)); name != "" {
		problem = fmt.Sprintf("%q in %s is package %s, which is not a program", folder, what, name)
	}
	if others := MainPackages(tree); len(others) > 0 {
		problem += "; set package to one of its main packages: " + strings.Join(others, ", ")
	}
	return "", errors.New(problem)
}

func (m Main) programName(tree string) string { return path.Base(path.Join(tree, m.Package)) }

// packageName is empty where dir holds no Go. A file that does not parse is
// left for the compiler to report.
func packageName(dir string) string {
	found, _ := gobuild.ImportDir(dir, 0)
	return found.Name
}

// MainPackages lists the programs in the usual places of a source tree.
func MainPackages(tree string) (found []string) {
	for _, pattern := range []string{"cmd", ".", "cmd/*"} {
		folders, _ := fs.Glob(os.DirFS(tree), pattern) // the patterns are well formed
		for _, folder := range folders {
			if packageName(filepath.Join(tree, folder)) == "main" {
				found = append(found, folder)
			}
		}
	}
	return found
}

// Checkout builds the program of a source tree into the folder out. Nothing is
// cached, as the tree may change. Its version is a digest of the program.
func (s Store) Checkout(ctx context.Context, tree string, m Main, out string) (program, version string, err error) {
	root, err := m.Root(tree, tree)
	if err != nil {
		return "", "", err
	}
	program = filepath.Join(out, m.programName(tree))
	b := build{store: s, what: filepath.Join(tree, root, m.Package), work: out}
	if err := b.compile(ctx, b.what, program, "", "."); err != nil {
		return "", "", err
	}
	built, err := os.ReadFile(program)
	if err != nil {
		return "", "", err
	}
	digest := sha256.Sum256(built)
	return program, fmt.Sprintf("source-%x", digest[:6]), nil
}
