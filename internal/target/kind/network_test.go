package kind

import (
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/kind/pkg/cluster/nodes"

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

type addressed struct {
	nodes.Node
	ipv4, ipv6 string
}

func (a addressed) IP() (string, string, error) { return a.ipv4, a.ipv6, nil }

func TestABlockCoversTheIPv6AddressesOfTheOtherSideOnly(t *testing.T) {
	containers := []kindcluster.Node{
		{Node: addressed{ipv4: "192.0.2.1", ipv6: "2001:db8::1"}},
		{Node: addressed{ipv4: "192.0.2.2", ipv6: "2001:db8::2"}},
		{Node: addressed{ipv4: "192.0.2.3"}},
	}
	got, err := withIPv6([]netip.Prefix{netip.MustParsePrefix("192.0.2.1/32"), netip.MustParsePrefix("192.0.2.3/32")}, containers)
	if want := []string{"192.0.2.1/32", "192.0.2.3/32", "2001:db8::1/128"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}
