// Package network holds the steps that protect a cluster's virtual network.
package network

import "github.com/relapse/relapse/internal/experiment/step"

// Kinds returns the steps of this family.
func Kinds() step.Kinds {
	return step.Kinds{
		"preflight":         &Preflight{},
		"preflightScaleUps": &PreflightScaleUps{},
	}
}
