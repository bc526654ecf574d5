package kind

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/relapse/relapse/internal/component/pki"
	"github.com/relapse/relapse/internal/target/kindcluster"
	"github.com/relapse/relapse/internal/target/world"
)

// host is how containers reach this machine.
type host struct {
	// address is what they dial, and bind where that arrives.
	address, bind string
}

const findAddresses = `ip -4 route show default | { read -r _ _ gateway _; echo "$gateway"; }
for name in host.docker.internal host.containers.internal; do
	getent ahostsv4 $name | { read -r address _ && echo "$address"; } && break
done || true`

func findHost(ctx context.Context, node kindcluster.Node) (host, error) {
	found, err := node.Shell(ctx, findAddresses, nil)
	if err != nil {
		return host{}, err
	}
	gateway, named, _ := strings.Cut(found, "\n")
	return chooseHost(gateway, named, isOurs)
}

// chooseHost takes the gateway where the engine runs on this machine. In a
// virtual machine it has a name for this one, which leads to loopback.
func chooseHost(gateway, named string, ours func(address string) bool) (host, error) {
	switch {
	case ours(gateway):
		return host{gateway, gateway}, nil
	case named == "":
		return host{}, fmt.Errorf("kind's nodes cannot reach this machine: their gateway %s is not one of its addresses, and they do not know host.docker.internal; the engine must be local, or use --target local", gateway)
	case ours(named):
		return host{named, named}, nil
	}
	return host{named, "127.0.0.1"}, nil
}

func isOurs(address string) bool {
	addresses, _ := net.InterfaceAddrs()
	for _, a := range addresses {
		if network, ok := a.(*net.IPNet); ok && network.IP.String() == address {
			return true
		}
	}
	return false
}

// listen opens a port that the API server and pods can reach.
func (h host) listen(context.Context) (*world.Listener, error) {
	ca, err := pki.NewCA("relapse")
	if err != nil {
		return nil, err
	}
	serving, err := ca.Server(h.address)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(h.bind, "0"))
	if err != nil {
		return nil, err
	}
	return &world.Listener{
		Listener: listener,
		TLS:      &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{serving.TLS}},
		URL:      "https://" + net.JoinHostPort(h.address, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)),
		CABundle: ca.CertPEM,
	}, nil
}
