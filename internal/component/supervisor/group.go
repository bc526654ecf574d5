// Package supervisor keeps the programs of one arm running, as a kubelet would:
// the control plane's and the scenario's components alike.
package supervisor

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/relapse/relapse/internal/cleanup/scratch"
	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/text/suggest"
)

// Options connect a group to its arm. Each may be nil.
type Options struct {
	// Log opens a program's log file.
	Log func(name string) (io.WriteCloser, error)
	// Fail hears of an exit that nothing asked for, unless the program's exits are judged.
	Fail func(error)
	// Note hears of such an exit where they are.
	Note func(text string)
	// Proxies says which programs reach the API server through a proxy.
	Proxies *apiproxy.Set
}

// Group is programs, by name.
type Group struct {
	options Options
	dir     *scratch.Dir

	mu       sync.Mutex
	programs map[string]*Program
}

// NewGroup returns an empty group. Close it.
func NewGroup(options Options) (*Group, error) {
	dir, err := scratch.New()
	if err != nil {
		return nil, err
	}
	if options.Fail == nil {
		options.Fail = func(error) {}
	}
	if options.Note == nil {
		options.Note = func(string) {}
	}
	return &Group{options: options, dir: dir, programs: map[string]*Program{}}, nil
}

// Add makes a program that is not running yet. Configure it, then Start it.
func (g *Group) Add(name string) (*Program, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.programs[name] != nil {
		return nil, fmt.Errorf("there is a program named %q already", name)
	}
	p := &Program{Name: name, Dir: g.dir.Join(name), Log: &Log{}, group: g, history: []Status{{}}}
	if err := os.MkdirAll(p.Dir, 0o700); err != nil {
		return nil, err
	}
	if open := g.options.Log; open != nil {
		var err error
		if p.Log.file, err = open(name); err != nil {
			return nil, fmt.Errorf("open the log of %s: %w", name, err)
		}
	}
	g.programs[name] = p
	return p, nil
}

// Find returns the program of that name.
func (g *Group) Find(name string) (*Program, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if p := g.programs[name]; p != nil {
		return p, nil
	}
	return nil, suggest.Unknown("component", name, slices.Collect(maps.Keys(g.programs)))
}

// Stop kills the program of that name, which stays down until Start.
func (g *Group) Stop(_ context.Context, name string) error {
	p, err := g.Find(name)
	if err == nil {
		p.Stop()
	}
	return err
}

// Start starts the program of that name, and returns once it is at work.
func (g *Group) Start(ctx context.Context, name string) error {
	p, err := g.Find(name)
	if err != nil {
		return err
	}
	return p.Start(ctx)
}

// Close ends every program and removes their files.
func (g *Group) Close() error {
	g.mu.Lock()
	programs := slices.Collect(maps.Values(g.programs))
	g.mu.Unlock()
	// All are stopped first, so that none reports the loss of another.
	for _, p := range programs {
		p.Stop()
	}
	for _, p := range programs {
		p.Remove()
	}
	return g.dir.Remove()
}

// Remove ends the program for good, and frees its name.
func (p *Program) Remove() {
	p.Stop()
	p.Log.close()
	_ = os.RemoveAll(p.Dir) // Close tries again
	p.group.mu.Lock()
	defer p.group.mu.Unlock()
	if p.group.programs[p.Name] == p {
		delete(p.group.programs, p.Name)
	}
}

// WriteKubeconfig stores how the program reaches the API server and who it is
// there, and returns the file. Every program gets its kubeconfig from here.
func (p *Program) WriteKubeconfig(config *api.Config) (string, error) {
	config, err := p.group.options.Proxies.Route(p.Name, config, p.Crash)
	if err != nil {
		return "", err
	}
	file := filepath.Join(p.Dir, "kubeconfig")
	return file, clientcmd.WriteToFile(*config, file)
}
