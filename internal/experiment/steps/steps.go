// Package steps gathers the built-in steps from their families.
package steps

import (
	"maps"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/experiment/steps/admission"
	"github.com/relapse/relapse/internal/experiment/steps/apifaults"
	"github.com/relapse/relapse/internal/experiment/steps/cloud"
	"github.com/relapse/relapse/internal/experiment/steps/controllers"
	"github.com/relapse/relapse/internal/experiment/steps/disks"
	"github.com/relapse/relapse/internal/experiment/steps/generic"
	"github.com/relapse/relapse/internal/experiment/steps/helm"
	"github.com/relapse/relapse/internal/experiment/steps/network"
	"github.com/relapse/relapse/internal/experiment/steps/pools"
	"github.com/relapse/relapse/internal/experiment/steps/terraform"
	"github.com/relapse/relapse/internal/experiment/steps/workload"
)

// Builtin returns every built-in step by name.
func Builtin() step.Kinds {
	all := step.Kinds{}
	for _, family := range []step.Kinds{
		generic.Kinds(),
		helm.Kinds(),
		controllers.Kinds(),
		admission.Kinds(),
		apifaults.Kinds(),
		cloud.Kinds(),
		pools.Kinds(),
		disks.Kinds(),
		network.Kinds(),
		terraform.Kinds(),
		workload.Kinds(),
	} {
		maps.Copy(all, family)
	}
	return all
}

// With returns the built-in steps and a user's own. The user's win, so that a
// step added in a later release takes over no name.
func With(own step.Kinds) step.Kinds {
	all := Builtin()
	maps.Copy(all, own)
	return all
}
