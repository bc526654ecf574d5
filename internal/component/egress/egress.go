// Package egress is an HTTP proxy that refuses every request and remembers the
// host that it was for. Cloud programs fall back to public endpoints without a
// word when a setting is missing; behind this proxy they fail, and it shows.
//
// It binds only programs that honour the proxy variables, so it guards against
// accidents and is no sandbox.
package egress

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Proxy listens on loopback until it is closed.
type Proxy struct {
	url    string
	server *http.Server

	mu      sync.Mutex
	refused []string
}

// Start starts a proxy on a free loopback port.
func Start() (*Proxy, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the egress proxy: %w", err)
	}
	p := &Proxy{url: "http://" + listener.Addr().String()}
	p.server = &http.Server{Handler: http.HandlerFunc(p.refuse), ReadHeaderTimeout: time.Minute}
	go p.server.Serve(listener) //nolint:errcheck // it ends with Close
	return p, nil
}

// Env returns the variables, as NAME=value, that send a program's requests to
// the proxy. Loopback and the hosts in exempt are reached directly.
func (p *Proxy) Env(exempt ...string) []string {
	direct := strings.Join(append([]string{"localhost", "127.0.0.1", "::1"}, exempt...), ",")
	// Programs differ in which spelling they read.
	return []string{
		"HTTP_PROXY=" + p.url, "http_proxy=" + p.url,
		"HTTPS_PROXY=" + p.url, "https_proxy=" + p.url,
		"ALL_PROXY=" + p.url, "all_proxy=" + p.url,
		"NO_PROXY=" + direct, "no_proxy=" + direct,
	}
}

// Refused lists the hosts that were asked for, each once, in the order of their
// first request. A host has its port where the request named one.
func (p *Proxy) Refused() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.refused)
}

// Close stops the proxy. Refused still answers.
func (p *Proxy) Close() error { return p.server.Close() }

func (p *Proxy) refuse(w http.ResponseWriter, r *http.Request) {
	// The path and the query may hold secrets, so only the host is kept.
	host := cmp.Or(r.URL.Host, r.Host)
	p.mu.Lock()
	if !slices.Contains(p.refused, host) {
		p.refused = append(p.refused, host)
	}
	p.mu.Unlock()
	http.Error(w, "relapse does not let this program reach "+host, http.StatusForbidden)
}
