// Package world is the contract between the engine and the targets: what an
// arm asks for, and what it is given to run in.
package world

import (
	"context"
	"crypto/tls"
	"io"
	"net"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/cleanup/cascade"
	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/component/supervisor"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/reports"
)

// Target makes worlds. Its methods may be called from many goroutines.
type Target interface {
	// Traits never changes.
	Traits() Traits
	// Lacks says why the target cannot meet a need, or "" if it can.
	Lacks(Need) string
	// Provision makes the world for one arm. The world outlives ctx: only
	// its Close ends it. After an error nothing is left to close.
	Provision(ctx context.Context, r Request) (*World, error)
	// Close removes whatever the worlds shared. Its error lists what remains.
	Close(ctx context.Context) error
}

// Traits is what the engine must know of a target.
type Traits struct {
	// Shared means that the arms of one region meet on one cluster, so those
	// that reach beyond their namespace run one at a time.
	Shared bool
	// UserOwned means that damage is real: a control runs only on request.
	UserOwned bool
	// Intervals gives every named interval its length.
	Intervals Intervals
}

// Request describes the arm that a world is for.
type Request struct {
	Scenario string
	// Namespace is unique to the arm. The arm makes it on first use.
	Namespace string
	Needs     []Need
	Params    map[string]string
	Region    string
	Seed      int64
	// Kubernetes has feature gates and upgrades only on a target that is not UserOwned.
	Kubernetes Kubernetes
	// ReadOnly promises that the arm will change nothing.
	ReadOnly bool
	// AddsKinds promises that the arm will install CRDs and then call the
	// world's Rediscover, if there is one, before its first step.
	AddsKinds bool
	// WithoutControllers names controllers of the controller manager whose work a
	// component does. It is set only where the target meets ControlPlane.
	WithoutControllers []string
	// Proxies says which programs reach the API server through a proxy. It may be nil.
	Proxies *apiproxy.Set
	// Log opens the arm's log of that name. What is written there is redacted.
	Log func(name string) (io.WriteCloser, error)
	// Event adds to the arm's events.
	Event func(kind reports.EventKind, text string)
	// AzureCall adds a request to ARM to the arm's events.
	AzureCall func(AzureCall)
	// AddSecret names a credential that must appear in no output.
	AddSecret func(secret string)
	// Fail ends the arm with an error, as when the API server has died.
	Fail func(error)
}

// World is one arm's cluster and cloud. On a shared target its clients journal
// the undo of each change by themselves.
type World struct {
	// UserOwned says that the cluster was there before the run, and has other tenants.
	UserOwned bool
	Kube      *kube.Client
	// Azure is nil unless the arm needs it.
	Azure *azure.Client
	// AzureTags is set where Azure outlives the arm. It gives the tags by which
	// `relapse clean --expired` finds a resource of this run.
	AzureTags func() map[string]string
	// Env is the environment of `relapse up`, as NAME=value.
	Env        []string
	Components []reports.Component
	// Region is where ARM says that a shared cluster is, which outranks the request's.
	Region string

	// Cascade is set in a read-only world on a shared cluster, where a plan lists
	// what would go with each change.
	Cascade *cascade.Finder

	// Listen opens a port that the API server can reach. It is set where the
	// target meets HostWebhooks.
	Listen func(ctx context.Context) (*Listener, error)
	// Host is set where the target meets HostWebhooks.
	Host Host
	// Programs supervises what runs on this machine. A target that meets
	// LocalControlPlane sets it; on any other, the arm does.
	Programs *supervisor.Group
	// Rediscover, if set, makes the garbage collector look for new kinds now.
	Rediscover func(ctx context.Context) error
	// UpgradeControlPlane, if set, changes the control plane's version in place.
	// name is a program or WholeControlPlane. It returns what it has replaced.
	UpgradeControlPlane func(ctx context.Context, name, version string) ([]reports.Component, error)
	// Controllers is set where the target meets ControlPlane.
	Controllers Controllers
	// Kubelets is set where the target meets DisposableNodes.
	Kubelets Kubelets
	// Network is set where the target meets both DisposableNodes and RealKubelets.
	Network Network
	// OnNamespaceCreated, if set, is called once the arm has made its namespace.
	OnNamespaceCreated func(ctx context.Context) error
	// Undo journals a command that Close, or `relapse clean` after a crash,
	// runs in dir with Env.
	Undo func(command []string, dir string) error

	// Close undoes the arm, its namespace included. After a failure the
	// target may keep the world, or export its logs. The error lists what remains.
	Close func(ctx context.Context, failed bool) error
}

// Host is an address of this machine.
type Host struct {
	// Address is what the API server dials, and Bind where that arrives.
	Address, Bind string
}

// Listener is a port for a webhook served by this process.
type Listener struct {
	net.Listener
	// TLS serves a certificate that CABundle vouches for, and asks for the API
	// server's own where the target can arrange that.
	TLS      *tls.Config
	URL      string
	CABundle []byte
}

// Controllers stops and starts the real controllers of a world, by their
// component names: kube-controller-manager, kube-scheduler, or a component's.
type Controllers interface {
	Stop(ctx context.Context, name string) error
	// Start returns once the controller is ready.
	Start(ctx context.Context, name string) error
}

// Kubelets stops and starts the kubelet of a node, as a power cut would.
type Kubelets interface {
	Stop(ctx context.Context, node string) error
	Start(ctx context.Context, node string) error
}
