package cloud

import (
	"context"
	"errors"

	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/experiment/step"
)

// SetProvider switches the quirks of the emulated AKS, whose defaults are how AKS
// behaves today. A field that is left out keeps its value. It needs azure-emulator.
type SetProvider struct {
	// Subnets is what a scale-up does to the cluster's own network: preserve (the
	// default), or regenerate, which rewrites the network with only the subnets that AKS
	// created.
	Subnets string `json:"subnets,omitempty"`
	// PoolUpdates is which Nodes get a pool's changed labels and taints:
	// allNodes (the default), or newNodes, which leaves the live Nodes as they are.
	PoolUpdates string `json:"poolUpdates,omitempty"`
	// NewNodes is the pool definition that a scale-up boots from: current (the
	// default), or creation, the one that the pool was made with.
	NewNodes string `json:"newNodes,omitempty"`
	// PlatformLabels is what a label update does to the labels that AKS put on
	// the pool, such as the spot label: keep (the default) or drop.
	PlatformLabels string `json:"platformLabels,omitempty"`
}

// Validate checks the fields when the scenario is loaded.
func (s *SetProvider) Validate() error {
	if *s == (SetProvider{}) {
		return errors.New("set at least one of subnets, poolUpdates, newNodes and platformLabels")
	}
	return emulatorapi.Provider(*s).Validate()
}

// Do changes nothing if the provider already behaves that way.
func (s *SetProvider) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	control, err := emulator(arm)
	if err != nil {
		return nil, err
	}
	before, err := control.Provider(ctx)
	if err != nil {
		return nil, err
	}
	after, err := control.SetProvider(ctx, emulatorapi.Provider(*s))
	if err != nil || after == before {
		return nil, err
	}
	return []string{"the AKS resource provider"}, nil
}
