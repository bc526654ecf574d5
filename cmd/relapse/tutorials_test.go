package main

import (
	"flag"
	"path/filepath"
	"strings"
	"testing"
)

var followTutorials = flag.Bool("tutorials", false, "run every command of the tutorials, which takes minutes")

func isTutorial(path string) bool { return filepath.Base(filepath.Dir(path)) == "tutorials" }

// TestTutorials follows each tutorial in an empty folder, with the files and commands of the page itself.
// No command is excused by unrun. Without -tutorials, it only checks that the commands and their flags exist.
func TestTutorials(t *testing.T) {
	for path, text := range pages(t) {
		if !isTutorial(path) {
			continue
		}
		name := strings.TrimSuffix(filepath.Base(path), ".md")
		t.Run(name, func(t *testing.T) {
			var script strings.Builder
			var hasFile, hasOutput bool
			for _, e := range examplesIn(text) {
				if err := e.parse(); err != nil {
					t.Errorf("%s: %v", e.command, err)
				}
				script.WriteString(e.script())
				hasFile, hasOutput = hasFile || e.file != "", hasOutput || e.output != ""
			}
			if !hasFile || !hasOutput {
				t.Fatal("a tutorial must show a whole file, and a command with its output")
			}
			if *followTutorials {
				runPage(t, name, script.String(), pageEnvironment(t))
			}
		})
	}
}
