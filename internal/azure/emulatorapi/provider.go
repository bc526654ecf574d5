package emulatorapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// Provider is the emulator's quirks, one to a field. Each default is how AKS
// behaves today, on a subscription without limits. In an update, a field that is left out keeps its value.
type Provider struct {
	// Subnets is what a scale-up does to the cluster's own network: "preserve"
	// (the default) or "regenerate", which writes back only the subnets, routes
	// and rules that AKS made.
	Subnets string `json:"subnets,omitempty"`
	// PoolUpdates is which Nodes get a pool's changed labels and taints:
	// "allNodes" (the default) or "newNodes".
	PoolUpdates string `json:"poolUpdates,omitempty"`
	// NewNodes is the pool definition that a scale-up boots from: "current"
	// (the default) or "creation".
	NewNodes string `json:"newNodes,omitempty"`
	// PlatformLabels is what a label update does to the labels that AKS put on
	// the pool, such as the spot label: "keep" (the default) or "drop".
	PlatformLabels string `json:"platformLabels,omitempty"`

	// The rest are the limits of a subscription, and by default there are none.
	// An empty list or map lifts one.

	// OfferedVersions are the only ones that AKS creates, such as "1.35.2". The first is its default.
	OfferedVersions []string `json:"offeredVersions,omitzero"`
	// ClosedSizes are patterns over the VM sizes that a pool cannot have.
	ClosedSizes []string `json:"closedSizes,omitzero"`
	// VCPUQuota limits each region's "cores", "lowPriorityCores", or a family such as "standardDDSv5Family".
	VCPUQuota map[string]int `json:"vcpuQuota,omitzero"`
	// LimitedRegions confines those three limits to some regions.
	LimitedRegions []string `json:"limitedRegions,omitzero"`
	// DeniedActions are patterns over the operations that the caller's roles lack.
	DeniedActions []string `json:"deniedActions,omitzero"`
	// UnregisteredProviders are resource providers, such as "Microsoft.Compute".
	UnregisteredProviders []string `json:"unregisteredProviders,omitzero"`
	// ImageReference is what becomes of a write that repeats the image of a pool's
	// scale set or instance: "accept" (the default) or "forbid", as Azure does.
	ImageReference string `json:"imageReference,omitempty"`
}

// The values of Provider's fields.
const (
	Preserve   = "preserve"
	Regenerate = "regenerate"
	NewNodes   = "newNodes"
	AllNodes   = "allNodes"
	Current    = "current"
	Creation   = "creation"
	Keep       = "keep"
	Drop       = "drop"
	Accept     = "accept"
	Forbid     = "forbid"
)

// DefaultProvider has every quirk off.
func DefaultProvider() Provider {
	return Provider{Subnets: Preserve, PoolUpdates: AllNodes, NewNodes: Current, PlatformLabels: Keep, ImageReference: Accept}
}

// With returns p with the fields that change sets.
func (p Provider) With(change Provider) Provider {
	if change.VCPUQuota != nil {
		p.VCPUQuota = change.VCPUQuota
	}
	return Provider{
		Subnets:        cmp.Or(change.Subnets, p.Subnets),
		PoolUpdates:    cmp.Or(change.PoolUpdates, p.PoolUpdates),
		NewNodes:       cmp.Or(change.NewNodes, p.NewNodes),
		PlatformLabels: cmp.Or(change.PlatformLabels, p.PlatformLabels),
		ImageReference: cmp.Or(change.ImageReference, p.ImageReference),

		OfferedVersions:       listOr(change.OfferedVersions, p.OfferedVersions),
		ClosedSizes:           listOr(change.ClosedSizes, p.ClosedSizes),
		LimitedRegions:        listOr(change.LimitedRegions, p.LimitedRegions),
		DeniedActions:         listOr(change.DeniedActions, p.DeniedActions),
		UnregisteredProviders: listOr(change.UnregisteredProviders, p.UnregisteredProviders),
		VCPUQuota:             maps.Clone(p.VCPUQuota),
	}
}

func listOr(change, old []string) []string {
	if change == nil {
		change = old
	}
	return slices.Clone(change)
}

var fullVersion = regexp.MustCompile(`^1\.[1-9]\d{0,2}\.(0|[1-9]\d{0,2})$`)

var quotaName = regexp.MustCompile(`(?i)^(cores|lowPriorityCores|standard\w+Family)$`)

// Validate says what is wrong with p, if anything.
func (p Provider) Validate() error {
	either := func(field, value, a, b string) error {
		if value == "" || value == a || value == b {
			return nil
		}
		return fmt.Errorf("%s is %q; write %s or %s", field, value, a, b)
	}
	for _, version := range p.OfferedVersions {
		if !fullVersion.MatchString(version) {
			return fmt.Errorf("offeredVersions has %q; give all three numbers, as in 1.35.2", version)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.VCPUQuota)) {
		if !quotaName.MatchString(name) || p.VCPUQuota[name] < 0 {
			return fmt.Errorf("vcpuQuota has %s: %d; give cores, lowPriorityCores or a family such as standardDDSv5Family a limit of 0 or more", name, p.VCPUQuota[name])
		}
	}
	return errors.Join(
		either("imageReference", p.ImageReference, Accept, Forbid),
		either("subnets", p.Subnets, Preserve, Regenerate),
		either("poolUpdates", p.PoolUpdates, NewNodes, AllNodes),
		either("newNodes", p.NewNodes, Current, Creation),
		either("platformLabels", p.PlatformLabels, Keep, Drop),
	)
}
