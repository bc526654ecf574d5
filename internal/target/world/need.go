package world

import (
	"slices"

	"github.com/relapse/relapse/internal/text/suggest"
)

// Need is something that a scenario asks of its target.
type Need string

// The needs that a scenario may list.
const (
	// ClusterAPI is short for the component `use: cluster-api`. Every target meets
	// it; what the recipe itself needs may be lacking.
	ClusterAPI Need = "cluster-api"
	// Nodes are Nodes that run pods, real or simulated.
	Nodes Need = "nodes"
	// Azure is a managed cluster behind ARM, real or emulated.
	Azure Need = "azure"
	// RealKubelets run real containers.
	RealKubelets Need = "real-kubelets"
	// SimulatedKubelets run any image, and let simulated agents stand in for
	// a CNI or a CSI driver.
	SimulatedKubelets Need = "simulated-kubelets"
	// AzureEmulator is an ARM of the arm's own that takes faults.
	AzureEmulator Need = "azure-emulator"
	// HostWebhooks means that the API server can call this process.
	HostWebhooks Need = "host-webhooks"
	// ControlPlane means that controllers can be stopped and started.
	ControlPlane Need = "control-plane"
	// DisposableNodes means that kubelets can be stopped and started.
	DisposableNodes Need = "disposable-nodes"
	// NodeResourceGroup means that the cluster's node resource group may be written to.
	NodeResourceGroup Need = "node-resource-group"
)

// LocalControlPlane means that the control plane's programs run on this machine,
// where their exits and logs can be seen. Steps and checks imply it.
const LocalControlPlane Need = "local-control-plane"

// Needs lists every need that a scenario may list.
func Needs() []Need {
	return []Need{ClusterAPI, Nodes, Azure, RealKubelets, SimulatedKubelets, AzureEmulator, HostWebhooks, ControlPlane, DisposableNodes, NodeResourceGroup}
}

// UnmarshalText accepts only a known need: a misspelt one would skip the
// scenario everywhere.
func (n *Need) UnmarshalText(text []byte) error {
	var names []string
	for _, known := range Needs() {
		names = append(names, string(known))
	}
	if !slices.Contains(names, string(text)) {
		return suggest.Unknown("need", string(text), names)
	}
	*n = Need(text)
	return nil
}
