package step

import (
	"errors"

	"github.com/relapse/relapse/internal/component"
	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/experiment/observe"
)

// Program names a real program. A step that embeds it has the name checked as
// the scenario is loaded.
type Program struct {
	// Name is one of the scenario's components, or kube-controller-manager,
	// kube-scheduler or kube-apiserver.
	Name string `json:"name"`

	// IsComponent says that the program is the arm's own, and not the cluster's.
	IsComponent bool `json:"-"`
}

// Client names a program that must reach the API server through a proxy. A step
// that embeds it has that arranged before its arm starts.
type Client struct {
	// Name is one of the scenario's components, or kube-controller-manager or kube-scheduler.
	Name string `json:"client"`
}

// Proxies returns the arm's API proxies.
func Proxies(a *Arm) *apiproxy.Set { return a.config.Request.Proxies }

// Upgrade names another version of a program. A step that embeds it has that
// version built before its arm starts.
type Upgrade struct {
	// Name is one of the scenario's components; or kube-apiserver,
	// kube-controller-manager or kube-scheduler; or control-plane, for those three in turn.
	Name string `json:"name"`
	// Version is the version to change to. It may be an older one.
	Version string `json:"version,omitempty"`
	// Source is a checkout to change to. Unless it is empty, it beats version.
	Source string `json:"source,omitempty"`

	// To is what the component becomes. It is nil for the control plane.
	To *component.Spec `json:"-"`
	// Ready is the component's ready check, with the new version's values.
	Ready *observe.Probe `json:"-"`
}

// Validate wants something to change to.
func (u *Upgrade) Validate() error {
	if u.Version == "" && u.Source == "" {
		return errors.New(`give "version" or "source"`)
	}
	return nil
}
