// Package controllers holds the steps that stop and start the cluster's real
// controllers, and those that add simulated actors: a competing writer, a CNI, pod
// churn.
package controllers

import "github.com/relapse/relapse/internal/experiment/step"

// Kinds returns the steps of this family.
func Kinds() step.Kinds {
	return step.Kinds{
		"stopController":    &StopController{},
		"startController":   &StartController{},
		"restartController": &RestartController{},
		"upgradeController": &UpgradeController{},
		"startWriter":       &StartWriter{},
		"stopWriter":        &StopWriter{},
		"startCNI":          &StartCNI{},
		"churnPods":         &ChurnPods{},
	}
}
