package scenario

import (
	"maps"
	"slices"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/suggest"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// SubjectIsProgram says that the subject is real on every target. Any other is a
// model on local.
func (s *Scenario) SubjectIsProgram() bool {
	if s.Subject == "" || slices.Contains(world.HostedParts(), s.Subject) {
		return false
	}
	return s.Subject == "etcd" || slices.Contains(s.programNames(), s.Subject) || slices.Contains(s.toolComponents(), s.Subject)
}

// standIn is a step that lists a model among its arm's components.
type standIn interface{ StandIn() string }

// checkSubject refuses a subject that no arm would list.
func (s *Scenario) checkSubject(root yamlfile.Node) error {
	node, given := root.Get("subject")
	if !given || s.Subject == "" || s.SubjectIsProgram() {
		return nil
	}
	known := slices.Concat(s.programNames(), []string{"etcd"}, world.HostedParts(), s.standIns(), s.toolComponents())
	if slices.Contains(known, s.Subject) {
		return nil
	}
	return node.Locate(suggest.Unknown("subject", s.Subject, known))
}

// standIns lists the models that the scenario's steps start. A script that
// cannot be bound is reported by Check, so here it only allows any of them.
func (s *Scenario) standIns() []string {
	script, err := s.Bind(s.ArmParams(nil, true), nowhere(), true)
	if err != nil {
		return []string{s.Subject}
	}
	names := map[string]bool{}
	for _, entry := range slices.Concat(script.Setup, script.Guard, script.Fault, script.Remedy, script.Exercise) {
		var action step.Step
		if action, err = entry.Build(); err != nil {
			continue
		}
		if model, ok := action.(standIn); ok {
			names[model.StandIn()] = true
		}
	}
	return slices.Collect(maps.Keys(names))
}
