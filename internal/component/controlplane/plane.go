// Package controlplane runs a real Kubernetes control plane on loopback: etcd in
// this process, and the API server, controller manager and scheduler as children.
package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"time"

	etcdversion "go.etcd.io/etcd/api/v3/version"

	"github.com/relapse/relapse/internal/cleanup/scratch"
	"github.com/relapse/relapse/internal/cleanup/teardown"
	"github.com/relapse/relapse/internal/component/child"
	"github.com/relapse/relapse/internal/component/pki"
	"github.com/relapse/relapse/internal/component/port"
	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// Options shape a plane. Only Bin is required.
type Options struct {
	// Bin is the folder of the programs.
	Bin string
	// Name names the cluster, user and context of the kubeconfig.
	Name string
	// NodeGrace is how long a Node may be silent before it is not Ready. The
	// default is long, so that load alone never costs a Node.
	NodeGrace time.Duration
	// AdminToken, if set, is a bearer token that the API server allows everything.
	AdminToken string
	// Log opens a program's log.
	Log func(name string) (io.WriteCloser, error)
	// AddSecret hears of each credential.
	AddSecret func(secret string)
	// Fail hears of a program that has exited unasked.
	Fail func(error)
}

// Plane is a running control plane.
type Plane struct {
	// Kube, Kubeconfig and KubeconfigFile are the administrator's.
	Kube           *kube.Client
	Kubeconfig     []byte
	KubeconfigFile string
	// Version is what the API server says of itself.
	Version   string
	NodeGrace time.Duration

	options     Options
	dir         *scratch.Dir
	ca          *pki.CA
	serving     pki.Pair
	server      string
	probes      *http.Client
	apiServer   *child.Service
	controllers map[string]*child.Service

	down teardown.Stack
}

// Start returns a plane that is ready. It outlives ctx.
func Start(ctx context.Context, options Options) (*Plane, error) {
	dir, err := scratch.New()
	if err != nil {
		return nil, err
	}
	options.Name = cmp.Or(options.Name, "relapse")
	p := &Plane{
		NodeGrace:   cmp.Or(options.NodeGrace, 10*time.Minute),
		options:     options,
		dir:         dir,
		controllers: map[string]*child.Service{},
	}
	p.down.Add(func(context.Context) error { return dir.Remove() })
	if err := p.start(ctx); err != nil {
		_ = p.Close() // the cause matters more, and a sweep takes what is left
		return nil, err
	}
	return p, nil
}

func (p *Plane) start(ctx context.Context) error {
	if err := p.issueServing(); err != nil {
		return err
	}
	etcd, err := p.startEtcd(ctx)
	if err != nil {
		return err
	}
	if err := p.startAPIServer(ctx, etcd); err != nil {
		return err
	}
	if err := p.addControllers(); err != nil {
		return err
	}
	return p.startControllers(ctx)
}

// Close ends every program and removes the plane's files.
func (p *Plane) Close() error { return p.down.Run(context.Background()) }

// Components lists the plane's programs.
func (p *Plane) Components() []reports.Component {
	return []reports.Component{
		{Name: "etcd", Version: "v" + etcdversion.Version, Real: true},
		{Name: programs.APIServer, Version: p.Version, Real: true},
		{Name: programs.ControllerManager, Version: p.Version, Real: true},
		{Name: programs.Scheduler, Version: p.Version, Real: true},
	}
}

// Path returns the path of a file that is removed with the plane.
func (p *Plane) Path(name string) string { return p.dir.Join(name) }

// APIServerPid returns the API server's process id.
func (p *Plane) APIServerPid() int { return p.apiServer.Pid() }

// Listen opens a port for a webhook, which only the plane's own clients can call.
func (p *Plane) Listen(context.Context) (*world.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	return &world.Listener{
		Listener: listener,
		TLS:      p.ca.MutualTLS(p.serving),
		URL:      "https://" + listener.Addr().String(),
		CABundle: p.ca.CertPEM,
	}, nil
}

func (p *Plane) reserve() (*port.Port, error) {
	reserved, err := port.Reserve()
	if err == nil {
		p.down.Do(reserved.Release)
	}
	return reserved, err
}

func (p *Plane) openLog(name string) (io.Writer, error) {
	if p.options.Log == nil {
		return io.Discard, nil
	}
	log, err := p.options.Log(name)
	if err != nil {
		return nil, fmt.Errorf("open the log of %s: %w", name, err)
	}
	p.down.Do(func() { log.Close() })
	return log, nil
}

// service prepares one of the programs, to serve on port.
func (p *Plane) service(name string, port *port.Port, ready func(context.Context) error, flags ...string) (*child.Service, error) {
	log, err := p.openLog(name)
	if err != nil {
		return nil, err
	}
	service := &child.Service{Name: name, Ready: ready, Fail: p.options.Fail, Spec: child.Spec{
		Command: append([]string{
			filepath.Join(p.options.Bin, name),
			"--bind-address=127.0.0.1",
			"--secure-port=" + port.String(),
			"--tls-cert-file=" + p.dir.Join("serving.crt"),
			"--tls-private-key-file=" + p.dir.Join("serving.key"),
			"--client-ca-file=" + p.dir.Join("ca.crt"),
			"--profiling=false",
		}, flags...),
		Env: []string{"GOGC=400"},
		Log: log,
	}}
	p.down.Do(service.Stop)
	return service, nil
}
