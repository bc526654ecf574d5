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
	"golang.org/x/sync/semaphore"

	"github.com/relapse/relapse/internal/cleanup/scratch"
	"github.com/relapse/relapse/internal/cleanup/teardown"
	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/component/pki"
	"github.com/relapse/relapse/internal/component/port"
	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/component/supervisor"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// startWithin only keeps a hung program from hanging the run.
const startWithin = 5 * time.Minute

// Options shape a plane. Only Bin is required.
type Options struct {
	// Bin is the folder of the programs.
	Bin string
	// Name names the cluster, user and context of the kubeconfig.
	Name string
	// NodeGrace is how long a Node may be silent before it is not Ready. The
	// default is long, so that load alone never costs a Node.
	NodeGrace time.Duration
	// FeatureGates are set on each program.
	FeatureGates map[string]bool
	// WithoutControllers names controllers that the controller manager does not run.
	WithoutControllers []string
	// AdminToken, if set, is a bearer token that the API server allows everything.
	AdminToken string
	// Log opens a program's log.
	Log func(name string) (io.WriteCloser, error)
	// AddSecret hears of each credential.
	AddSecret func(secret string)
	// Fail hears of a program that has exited unasked.
	Fail func(error)
	// Note hears of what belongs on the arm's timeline.
	Note func(text string)
	// Proxies says which programs reach the API server through a proxy.
	Proxies *apiproxy.Set
	// LateManager leaves the controller manager stopped until Rediscover, for a
	// caller that installs CRDs first.
	LateManager bool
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
	// Programs holds the plane's programs, and any that are added to end with it.
	Programs *supervisor.Group

	options   Options
	dir       *scratch.Dir
	ca        *pki.CA
	serving   pki.Pair
	server    string
	probes    *http.Client
	requests  *semaphore.Weighted
	apiServer *supervisor.Program
	manager   *supervisor.Program

	down teardown.Stack
}

// Start returns a plane that is ready. It outlives ctx.
func Start(ctx context.Context, options Options) (*Plane, error) {
	dir, err := scratch.New()
	if err != nil {
		return nil, err
	}
	options.Name = cmp.Or(options.Name, "relapse")
	if options.Note == nil {
		options.Note = func(string) {}
	}
	p := &Plane{
		NodeGrace: cmp.Or(options.NodeGrace, 10*time.Minute),
		options:   options,
		dir:       dir,
		requests:  semaphore.NewWeighted(allRequests),
	}
	p.down.Add(func(context.Context) error { return dir.Remove() })
	if err := p.start(ctx); err != nil {
		_ = p.Close() // the cause matters more, and a sweep takes what is left
		return nil, err
	}
	return p, nil
}

func (p *Plane) start(ctx context.Context) (err error) {
	if err := p.issueServing(); err != nil {
		return err
	}
	etcd, err := p.startEtcd(ctx)
	if err != nil {
		return err
	}
	if p.Programs, err = supervisor.NewGroup(supervisor.Options{Log: p.options.Log, Fail: p.options.Fail, Note: p.options.Note, Proxies: p.options.Proxies}); err != nil {
		return err
	}
	p.down.Add(func(context.Context) error { return p.Programs.Close() })
	if err := p.startAPIServer(ctx, etcd); err != nil {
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

// configure has one of the programs serve on port.
func (p *Plane) configure(program *supervisor.Program, port *port.Port, atWork func(context.Context) error, flags ...string) {
	flags = append(flags, featureGateFlags(p.options.FeatureGates)...)
	program.Configure(supervisor.Launch{
		Command: append([]string{
			filepath.Join(p.options.Bin, program.Name),
			"--bind-address=127.0.0.1",
			"--secure-port=" + port.String(),
			"--tls-cert-file=" + p.dir.Join("serving.crt"),
			"--tls-private-key-file=" + p.dir.Join("serving.key"),
			"--client-ca-file=" + p.dir.Join("ca.crt"),
			"--profiling=false",
		}, flags...),
		Env:    []string{"GOGC=400"},
		AtWork: atWork,
	})
	p.down.Do(program.Stop)
}
