// Package cloud holds the steps that call ARM directly, bypassing Kubernetes, and
// those that make the emulator misbehave.
package cloud

import (
	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/experiment/step"
)

// Kinds returns the steps of this family.
func Kinds() step.Kinds {
	return step.Kinds{
		"armRequest":     &ARMRequest{},
		"copyResource":   &CopyResource{},
		"injectARMFault": &InjectARMFault{},
		"endARMFault":    &EndARMFault{},
		"setProvider":    &SetProvider{},
	}
}

func emulator(arm *step.Arm) (*emulatorapi.Client, error) {
	az, err := step.AzureClient(arm)
	if err != nil {
		return nil, err
	}
	return emulatorapi.New(az)
}
