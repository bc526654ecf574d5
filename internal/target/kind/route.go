package kind

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/relapse/relapse/internal/target/kindcluster"
)

const findAddresses = `ip -4 route show default | { read -r _ _ gateway _; echo "$gateway"; }
for name in host.docker.internal host.containers.internal; do
	getent ahostsv4 $name | { read -r address _ && echo "$address"; } && break
done || true`

// probeScript prints the first line that an address and a port answer with.
const probeScript = `command -v bash >/dev/null && command -v timeout >/dev/null || { echo ` + noProbe + `; exit; }
timeout 20 bash -c 'read -r line <"/dev/tcp/$0/$1" && echo "$line"' "$1" "$2" 2>/dev/null || true`

const noProbe = "no-probe"

var errNoRoute = errors.New("kind's nodes cannot reach this machine")

const mendRoute = "the engine must run on this machine, and its firewall must let the kind network in; --target local needs neither"

// findHost tries each way back to this machine from a container, and returns the
// first that works. If none does, the host says so to whatever would listen on it.
func findHost(ctx context.Context, node kindcluster.Shell, ours []string) (host, error) {
	found, err := node(ctx, findAddresses, nil)
	if err != nil {
		return host{}, err
	}
	gateway, named, _ := strings.Cut(found, "\n")
	candidates := routesBack(gateway, named, ours)
	if len(candidates) == 0 {
		return host{}, fmt.Errorf("%w: their gateway %s is not one of its addresses, and they do not know host.docker.internal", errNoRoute, gateway)
	}
	var tried []string
	for _, candidate := range candidates {
		if works, err := candidate.probe(ctx, node); works || err != nil {
			return candidate, err
		}
		tried = append(tried, candidate.address)
	}
	first := candidates[0]
	first.unreachable = fmt.Errorf("%w: no connection to %s arrives here", errNoRoute, strings.Join(slices.Compact(tried), " or "))
	return first, nil
}

// routesBack starts with the gateway, where the engine runs on this machine. An engine in
// a virtual machine has a name for this one, which leads to loopback. Under rootless
// Podman that name leads to the main interface, and loopback is shut.
func routesBack(gateway, named string, ours []string) (routes []host) {
	if slices.Contains(ours, gateway) {
		routes = append(routes, host{address: gateway, bind: gateway})
	}
	switch {
	case named == "" || named == gateway && len(routes) > 0:
	case slices.Contains(ours, named):
		routes = append(routes, host{address: named, bind: named})
	default:
		for _, bind := range slices.Concat([]string{"127.0.0.1"}, ours) {
			routes = append(routes, host{address: named, bind: bind})
		}
	}
	return routes
}

// ourAddresses lists this machine's IPv4 addresses, other than loopback.
func ourAddresses() (ours []string) {
	addresses, _ := net.InterfaceAddrs()
	for _, a := range addresses {
		if network, ok := a.(*net.IPNet); ok && network.IP.To4() != nil && !network.IP.IsLoopback() {
			ours = append(ours, network.IP.String())
		}
	}
	return ours
}

// probe has the container fetch a word that only our listener knows. An image that
// lacks the tools for that is given the benefit of the doubt.
func (h host) probe(ctx context.Context, node kindcluster.Shell) (works bool, err error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(h.bind, "0"))
	if err != nil {
		return false, nil // such as the address of an interface that is down
	}
	defer listener.Close()
	word := rand.Text()
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = fmt.Fprintln(connection, word)
			_ = connection.Close()
		}
	}()
	answer, err := node(ctx, probeScript, nil, h.address, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	return answer == word || answer == noProbe, err
}
