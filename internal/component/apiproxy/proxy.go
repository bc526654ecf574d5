// Package apiproxy stands between an unmodified program and the API server. It
// records what passes, and causes the faults that Kubernetes' guarantees allow:
// a watch that lags, a reply that is lost, a request that fails or comes late.
//
// It passes bytes through and decodes a copy. It never drops, repeats or reorders
// the events of a live watch, and never makes up a success or a 404.
package apiproxy

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/relapse/relapse/internal/component/pki"
)

// Options connect a proxy to its arm.
type Options struct {
	// Client names the program, in records.
	Client string
	// Record, if set, is told of each request and each delivered event. It is
	// called from many goroutines.
	Record func(Record)
	// OnHit, if set, is told of each hit of a fault.
	OnHit func(text string)
	// Crash returns once the program is dead, and sees to its restart.
	Crash func()
}

// Proxy serves one program, on loopback.
type Proxy struct {
	options  Options
	upstream *upstream
	cluster  *api.Cluster
	server   *http.Server
	versions versions

	mu         sync.Mutex
	injections []*Injection
	conns      map[net.Conn]bool
	activity   Activity
	// crashing refuses everything between the write that a crash follows and the kill.
	crashing bool
}

// Activity is what a program is doing at the API server.
type Activity struct {
	// InFlight counts the requests that have no answer yet, and Watches the open watches.
	InFlight, Watches int
	// HeldEvents counts the events that a fault keeps back.
	HeldEvents int
	// HeldRequests counts those in flight that wait for the end of a fault.
	HeldRequests int
	// TimedFaults counts the faults whose duration is running.
	TimedFaults int
}

// Start serves the API server of a kubeconfig's current context.
func Start(config *api.Config, options Options) (*Proxy, error) {
	up, err := newUpstream(config)
	if err != nil {
		return nil, err
	}
	ca, err := pki.NewCA("relapse API proxy")
	if err != nil {
		return nil, err
	}
	serving, err := ca.Server()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{options: options, upstream: up, conns: map[net.Conn]bool{}}
	p.cluster = &api.Cluster{Server: "https://" + listener.Addr().String(), CertificateAuthorityData: ca.CertPEM}
	// Clients that are killed, or cut off, are routine here.
	quiet := log.New(io.Discard, "", 0)
	p.server = &http.Server{
		Handler: &httputil.ReverseProxy{
			Rewrite: up.rewrite, Transport: roundTripper(p.roundTrip), FlushInterval: -1, ErrorLog: quiet,
			ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		},
		TLSConfig:         &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{serving.TLS}, ClientAuth: tls.RequestClientCert},
		ReadHeaderTimeout: time.Minute,
		ConnState:         p.trackConnection,
		ErrorLog:          quiet,
	}
	go func() { _ = p.server.ServeTLS(listener, "", "") }() // it ends with Close
	return p, nil
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Redirect returns a kubeconfig with the same credentials that leads to the proxy.
func (p *Proxy) Redirect(config *api.Config) *api.Config {
	config = config.DeepCopy()
	config.Clusters[config.Contexts[config.CurrentContext].Cluster] = p.cluster
	return config
}

// Activity returns what is under way now.
func (p *Proxy) Activity() Activity {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.activity
}

func (p *Proxy) count(counter *int, change int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*counter += change
}

// Close cuts every connection. What a fault still holds is never delivered.
func (p *Proxy) Close() error {
	err := p.server.Close()
	p.upstream.close()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

func (p *Proxy) trackConnection(conn net.Conn, state http.ConnState) {
	p.mu.Lock()
	switch state {
	case http.StateNew:
		p.conns[conn] = true
	case http.StateClosed, http.StateHijacked:
		delete(p.conns, conn)
	}
	p.mu.Unlock()
	if state == http.StateNew {
		p.enforceOutage()
	}
}

// enforceOutage closes every connection if there is an outage.
func (p *Proxy) enforceOutage() {
	for _, outage := range p.active(Outage) {
		p.mu.Lock()
		conns := p.conns
		p.conns = map[net.Conn]bool{}
		p.mu.Unlock()
		for conn := range conns {
			_ = conn.(*tls.Conn).NetConn().Close() // without the farewell of TLS, as a server that dies
		}
		if len(conns) > 0 {
			outage.hit("cut off")
		}
	}
}
