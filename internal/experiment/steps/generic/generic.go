// Package generic holds the steps that any scenario may need: apply, patch,
// delete, wait, run and start.
package generic

import "github.com/relapse/relapse/internal/experiment/step"

// Kinds names the steps.
func Kinds() step.Kinds {
	return step.Kinds{"apply": &Apply{}, "patch": &Patch{}, "delete": &Delete{}, "wait": &Wait{}, "run": &Run{}, "start": &Start{}}
}
