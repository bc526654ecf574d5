package emulatorapi

import (
	"errors"
	"fmt"
)

// Provider is how the AKS resource provider behaves. In an update, a field
// that is left out keeps its value.
type Provider struct {
	// Subnets is what a scale-up does to the cluster's own network: "preserve"
	// (the default) or "regenerate", which writes back only the subnets, routes
	// and rules that AKS made.
	Subnets string `json:"subnets,omitempty"`
	// PoolUpdates is which Nodes get a pool's changed labels and taints:
	// "newNodes" (the default) or "allNodes".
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
