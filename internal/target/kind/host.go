package kind

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strconv"

	"github.com/relapse/relapse/internal/component/pki"
	"github.com/relapse/relapse/internal/target/world"
)

// host is how containers reach this machine.
type host struct {
	// address is what they dial, and bind where that arrives.
	address, bind string
	// unreachable is set where the route was tried, and does not work.
	unreachable error
}

// listen opens a port that the API server and pods can reach.
func (h host) listen(context.Context) (*world.Listener, error) {
	if h.unreachable != nil {
		return nil, fmt.Errorf("%w; %s", h.unreachable, mendRoute)
	}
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
