package engine

import (
	"slices"

	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// subject picks a scenario's subject from its guarded arm's components. One that
// the arm never listed has no version.
func (e *Engine) subject(s *scenario.Scenario, components []reports.Component) *reports.Component {
	if s.Subject == "" {
		return nil
	}
	if listed := find(components, s.Subject); listed != nil {
		return listed
	}
	subject := &reports.Component{Name: s.Subject, Real: s.SubjectIsProgram()}
	server, azure := find(components, "kube-apiserver"), find(components, world.AzurePart)
	switch {
	case server != nil && slices.Contains([]string{"kube-controller-manager", "kube-scheduler"}, s.Subject):
		subject.Version = server.Version // a managed control plane has one version
	case slices.Contains(world.HostedParts(), s.Subject) && e.Target != nil && e.Target.Traits().UserOwned:
		subject.Real = server == nil || azure != nil && azure.Real
	}
	return subject
}
