package world

import (
	"context"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/component/supervisor"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/text/redact"
)

// Scope is where an arm's selections and manifests are resolved.
type Scope struct {
	Kube *kube.Client
	// Azure fails where the arm has none.
	Azure func() (*azure.Client, error)
	// Programs is what runs on this machine. It may be nil.
	Programs *supervisor.Group
	// Proxies is the API proxies of those programs. It may be nil.
	Proxies *apiproxy.Set
	// Namespace is the arm's own, and MakeNamespace makes it unless it is there.
	Namespace     string
	MakeNamespace func(context.Context) (string, error)
	// RunPrefix begins the namespace of every arm of the run.
	RunPrefix string
	Timing    Timing
	// Secrets learns the data of every Secret that passes through.
	Secrets *redact.Set
	// Env leads a command to the arm's cluster and cloud, and Dir returns the scenario's folder.
	Env []string
	Dir func() (string, error)
	// Outcome returns how the step with that id ended, as an object, or nil if it has not.
	Outcome func(id string) map[string]any
}
