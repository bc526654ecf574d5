// Package released holds today's code to what the last release offered. What it
// offered is kept as lines of text, so no git history is needed to compare.
package released

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// Compare fails the test for each line in the file that current lacks. Additions are free.
func Compare(t *testing.T, file string, current []string) {
	t.Helper()
	for _, line := range Lines(t, file) {
		if !slices.Contains(current, line) {
			t.Errorf("released, and now gone or changed: %s", line)
		}
	}
}

// Lines returns the lines of a file that Pin wrote.
func Lines(t *testing.T, file string) []string {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(data)), "\n")
}

// Pin writes what a release offers.
func Pin(t *testing.T, file string, lines []string) {
	t.Helper()
	text := strings.Join(slices.Compact(slices.Sorted(slices.Values(lines))), "\n") + "\n"
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}
