// Package sharedtest finds other people's data for tests. It is kept in
// ../shared, beside the checkout, and is never copied in.
package sharedtest

import (
	"os"
	"path/filepath"
	"testing"
)

// Path returns the path of a file or folder in ../shared. Without it, the test is skipped.
func Path(t testing.TB, name string) string {
	t.Helper()
	root, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for !exists(filepath.Join(root, "go.mod")) {
		if root == filepath.Dir(root) {
			t.Fatal("the test runs outside the checkout")
		}
		root = filepath.Dir(root)
	}
	path := filepath.Join(root, "..", "shared", name)
	if !exists(path) {
		t.Skipf("skipped: ../shared/%s is absent", name)
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
