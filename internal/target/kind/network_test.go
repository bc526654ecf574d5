package kind

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/relapse/relapse/internal/target/kindcluster"
)

// The journal runs this command after a crash, when the cluster may be gone or the engine down.
func TestUnblockingSucceedsOnlyIfNoBlockRemains(t *testing.T) {
	for name, c := range map[string]struct {
		engine, want string
		fails        bool
	}{
		"the node runs":      {engine: `[ "$1" = ps ] && printf 'lab-worker\nlab-worker2\n' || echo "$1 $2"`, want: "exec lab-worker"},
		"the node is gone":   {engine: `[ "$1" = ps ] && echo lab-worker2 || echo "$1 $2"`},
		"the engine is down": {engine: "exit 1", fails: true},
		"the flush fails":    {engine: `[ "$1" = ps ] && echo lab-worker`, fails: true},
	} {
		engine := filepath.Join(t.TempDir(), "engine")
		if err := os.WriteFile(engine, []byte("#!/bin/sh\n"+c.engine+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
		command := unblockCommand(kindcluster.Engine(engine), "lab-worker")
		out, err := exec.Command(command[0], command[1:]...).Output()
		if got := strings.TrimSpace(string(out)); got != c.want || (err != nil) != c.fails {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
