package emulatorapi

import (
	"cmp"
	"errors"
	"fmt"
)

// Provider is the emulator's quirks, one to a field. Each default is how AKS
// behaves today. In an update, a field that is left out keeps its value.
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
)

// DefaultProvider has every quirk off.
func DefaultProvider() Provider {
	return Provider{Subnets: Preserve, PoolUpdates: AllNodes, NewNodes: Current, PlatformLabels: Keep}
}

// With returns p with the fields that change sets.
func (p Provider) With(change Provider) Provider {
	return Provider{
		Subnets:        cmp.Or(change.Subnets, p.Subnets),
		PoolUpdates:    cmp.Or(change.PoolUpdates, p.PoolUpdates),
		NewNodes:       cmp.Or(change.NewNodes, p.NewNodes),
		PlatformLabels: cmp.Or(change.PlatformLabels, p.PlatformLabels),
	}
}

// Validate says what is wrong with p, if anything.
func (p Provider) Validate() error {
	either := func(field, value, a, b string) error {
		if value == "" || value == a || value == b {
			return nil
		}
		return fmt.Errorf("%s is %q; write %s or %s", field, value, a, b)
	}
	return errors.Join(
		either("subnets", p.Subnets, Preserve, Regenerate),
		either("poolUpdates", p.PoolUpdates, NewNodes, AllNodes),
		either("newNodes", p.NewNodes, Current, Creation),
		either("platformLabels", p.PlatformLabels, Keep, Drop),
	)
}
