package cloud

import (
	"context"
	"errors"
	"reflect"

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

	// OfferedVersions are the only ones that AKS creates. The first is its default.
	OfferedVersions []string `json:"offeredVersions,omitempty"`
	// ClosedSizes are patterns over the VM sizes that a pool cannot have.
	ClosedSizes []string `json:"closedSizes,omitempty"`
	// VCPUQuota limits each region's cores, lowPriorityCores, or a family such as standardDDSv5Family.
	VCPUQuota map[string]int `json:"vcpuQuota,omitempty"`
	// LimitedRegions confines those three limits to some regions.
	LimitedRegions []string `json:"limitedRegions,omitempty"`
	// DeniedActions are patterns over the operations that the caller's roles lack.
	DeniedActions []string `json:"deniedActions,omitempty"`
	// UnregisteredProviders are resource providers, such as Microsoft.Compute.
	UnregisteredProviders []string `json:"unregisteredProviders,omitempty"`
	// ImageReference is what becomes of a write that repeats the image of a pool's
	// machines: accept (the default), or forbid, as Azure does.
	ImageReference string `json:"imageReference,omitempty"`
}

// Validate checks the fields when the scenario is loaded.
func (s *SetProvider) Validate() error {
	if reflect.ValueOf(*s).IsZero() {
		return errors.New("set at least one quirk, such as poolUpdates or subnets")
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
	if err != nil || reflect.DeepEqual(after, before) {
		return nil, err
	}
	return []string{"the AKS resource provider"}, nil
}
