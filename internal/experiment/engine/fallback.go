package engine

import (
	"fmt"

	"github.com/relapse/relapse/internal/component"
	"github.com/relapse/relapse/internal/text/plaintext"
	"github.com/relapse/relapse/reports"
)

// noteFallback tells the result and the timeline that a model runs in a program's place.
func (a *arm) noteFallback(spec *component.Spec, why error) {
	note := plaintext.Line(fmt.Sprintf("%s %s cannot be had, so the model %s stands in for it: %v", spec.Name, spec.Version, spec.Fallback, why))
	a.events.add(reports.EventNote, note)
	a.notes = append(a.notes, a.record.Name+" arm: "+note)
}

// checkFallbacks fails if neither a program nor its model has run.
func (a *arm) checkFallbacks() error {
	for _, c := range a.script.Programs.Components {
		if listed := find(a.world.Components, c.Name); listed != nil && !listed.Real && find(a.world.Components, c.Fallback) == nil {
			return fmt.Errorf("component %s %s cannot be had, and no step started its fallback, the model %s", c.Name, c.Version, c.Fallback)
		}
	}
	return nil
}
