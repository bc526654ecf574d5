package apiproxy

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/client-go/tools/clientcmd/api"
)

// Set is the proxies of one arm. A nil Set has none.
type Set struct {
	// Clients names the programs that get a proxy. All gives one to every program.
	Clients []string
	All     bool
	// Record and OnHit are those of each proxy's Options.
	Record func(Record)
	OnHit  func(text string)

	mu      sync.Mutex
	proxies map[string]*Proxy

	listening sync.Mutex
	listeners map[*func(Record)]bool
	writes    map[string][]Record
}

// Route returns the kubeconfig that a program is to use in place of config. A
// program that is configured again, as for an upgrade, keeps its proxy and its faults.
func (s *Set) Route(client string, config *api.Config, crash func()) (*api.Config, error) {
	if s == nil || !s.All && !slices.Contains(s.Clients, client) {
		return config, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.proxies[client] == nil {
		p, err := Start(config, Options{Client: client, Record: s.dispatch, OnHit: s.OnHit, Crash: crash})
		if err != nil {
			return nil, fmt.Errorf("start the API proxy of %s: %w", client, err)
		}
		if s.proxies == nil {
			s.proxies = map[string]*Proxy{}
		}
		s.proxies[client] = p
	}
	return s.proxies[client].Redirect(config), nil
}

// Find returns the proxy of a program.
func (s *Set) Find(client string) (*Proxy, error) {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if p := s.proxies[client]; p != nil {
			return p, nil
		}
	}
	return nil, fmt.Errorf("%s does not reach the API server through relapse", client)
}

// Close ends every proxy.
func (s *Set) Close() (err error) {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.proxies {
		err = errors.Join(err, p.Close())
	}
	s.proxies = nil
	return err
}
