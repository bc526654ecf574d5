package redact

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASecretIsFoundAnywhereInALargeFile(t *testing.T) {
	var s Set
	s.Add("known-only-later")
	path := filepath.Join(t.TempDir(), "log")
	for _, at := range []int{0, 512<<10 - 5, 3 << 20} {
		before := strings.Repeat(".", at)
		if err := os.WriteFile(path, []byte(before+"known-only-later\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		err := s.File(path)
		if now, _ := os.ReadFile(path); err != nil || string(now) != before+Mask+"\n" {
			t.Errorf("at byte %d: %v", at, err)
		}
	}
}
