package journal

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
)

// A field that is no longer read would make an undo that does less than it says.
func TestAReleasedJournalOpensWhole(t *testing.T) {
	paths, _ := filepath.Glob("../../../cmd/relapse/testdata/released/journal/*")
	if len(paths) != 1 {
		t.Fatalf("found the journals %q", paths)
	}
	data, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		_, written, _ := strings.Cut(line, " ")
		var r record
		if err := json.Unmarshal([]byte(written), &r); err != nil {
			t.Fatal(err)
		}
		read, _ := json.Marshal(r)
		// Laying the line over what was read changes nothing, unless something was lost.
		if both, err := jsonpatch.MergePatch(read, []byte(written)); err != nil || !jsonpatch.Equal(both, read) {
			t.Errorf("written %s   read %s (%v)", written, read, err)
		}
	}
}
