package controlplane

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"
)

const egress = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection:
      proxyProtocol: HTTPConnect
      transport:
        tcp:
          url: %q
          tlsConfig: {caBundle: %q, clientCert: %q, clientKey: %q}
`

// confineEgress sends the API server's calls to Services, pods and kubelets
// through a proxy that reaches loopback alone. Their addresses are made up, and
// on the user's network they may be somebody's.
func (p *Plane) confineEgress(ctx context.Context, configFile string) error {
	listener, err := p.Listen(ctx)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(tunnel), ErrorLog: log.New(io.Discard, "", 0)}
	go server.Serve(tls.NewListener(listener, listener.TLS)) //nolint:errcheck // it ends with Close
	p.down.Do(func() { server.Close() })
	file := p.dir.Join
	config := fmt.Appendf(nil, egress, listener.URL, file("ca.crt"), file("apiserver.crt"), file("apiserver.key"))
	return os.WriteFile(configFile, config, 0o600)
}

func tunnel(w http.ResponseWriter, r *http.Request) {
	caller, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer caller.Close()
	// The API server puts the status line in its error, and drops the body.
	if host := r.URL.Hostname(); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		fmt.Fprint(caller, "HTTP/1.1 503 the local target has no pod network\r\n\r\n")
		return
	}
	callee, err := net.DialTimeout("tcp", r.URL.Host, 10*time.Second)
	if err != nil {
		fmt.Fprintf(caller, "HTTP/1.1 503 %v\r\n\r\n", err)
		return
	}
	defer callee.Close()
	fmt.Fprint(caller, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(callee, buffered)
		callee.Close()
	}()
	_, _ = io.Copy(caller, callee)
}
