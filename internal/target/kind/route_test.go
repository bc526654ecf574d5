package kind

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
)

// container is a node whose addresses lead to those of this machine that routes gives.
func container(gateway, named string, routes map[string]string) func(context.Context, string, []byte, ...string) (string, error) {
	return func(_ context.Context, script string, _ []byte, args ...string) (string, error) {
		if script == findAddresses {
			return strings.TrimSpace(gateway + "\n" + named), nil
		}
		if routes[args[0]] == "" {
			return "", nil
		}
		connection, err := net.Dial("tcp", net.JoinHostPort(routes[args[0]], args[1]))
		if err != nil {
			return "", nil
		}
		defer connection.Close()
		answer, err := io.ReadAll(connection)
		return strings.TrimSpace(string(answer)), err
	}
}

func TestFindHost(t *testing.T) {
	// These stand for a bridge and the main interface.
	const bridge, main, loopback, away, alias = "127.0.0.2", "127.0.0.3", "127.0.0.1", "198.51.100.1", "198.51.100.2"
	listener, err := net.Listen("tcp", bridge+":0")
	if err != nil {
		t.Skip("this system has one loopback address")
	}
	listener.Close()
	for name, c := range map[string]struct {
		gateway, named string
		routes         map[string]string
		want           host
	}{
		"an engine on this machine":      {bridge, "", map[string]string{bridge: bridge}, host{address: bridge, bind: bridge}},
		"an engine in a virtual machine": {away, alias, map[string]string{alias: loopback}, host{address: alias, bind: loopback}},
		"a name for our own address":     {away, main, map[string]string{main: main}, host{address: main, bind: main}},
		"rootless Podman with pasta":     {away, alias, map[string]string{alias: main}, host{address: alias, bind: main}},
		"a gateway that is ours by luck": {bridge, alias, map[string]string{alias: loopback}, host{address: alias, bind: loopback}},
	} {
		if got, err := findHost(t.Context(), container(c.gateway, c.named, c.routes), []string{bridge, main}); got != c.want || err != nil {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}

	if _, err := findHost(t.Context(), container(away, "", nil), []string{bridge}); !errors.Is(err, errNoRoute) {
		t.Errorf("a remote engine: %v", err)
	}
	// Behind a firewall, only the arms that must be called fail.
	walled, err := findHost(t.Context(), container(bridge, "", nil), []string{bridge})
	if _, refusal := walled.listen(t.Context()); err != nil || !errors.Is(refusal, errNoRoute) || !strings.Contains(refusal.Error(), "firewall") {
		t.Errorf("a firewall: %v, and then %v", err, refusal)
	}
}
