package network

import (
	"context"
	"fmt"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/nested"
)

// PreflightScaleUps checks each later step's request for more nodes before it is sent.
// If the cluster's own network has subnets that AKS would drop when it rewrites the
// network, the step fails with the code SubnetsAtRisk, and an Event of that reason in
// the arm's namespace names them. Commands such as az are not covered.
type PreflightScaleUps struct {
	// Regenerated lists the subnets that AKS makes itself. The default is those
	// that `relapse check` knows: aks-subnet, and the API server's and add-ons'.
	Regenerated []string `json:"regenerated,omitempty"`
}

const atRiskCode = "SubnetsAtRisk"

// Do puts the preflight into the pipeline of the arm's Azure client.
func (p *PreflightScaleUps) Do(_ context.Context, arm *step.Arm) ([]string, error) {
	az, err := step.AzureClient(arm)
	if err != nil {
		return nil, err
	}
	subnets := preflight{arm, az, hazards.NetworkPut{Subnets: p.Regenerated}}
	return []string{"the preflight of scale-ups"}, arm.AddAzurePolicy(beforeScaleUps{az, subnets.check})
}

type preflight struct {
	arm   *step.Arm
	azure *azure.Client
	put   hazards.NetworkPut
}

func (p preflight) check(ctx context.Context) error {
	subnets, err := p.atRisk(ctx)
	if err != nil {
		return fmt.Errorf("preflight: %w", err)
	}
	if len(subnets) == 0 {
		return nil
	}
	return refuse(ctx, p.arm, refusal{atRiskCode, "the scale-up was not sent, since AKS would try to delete the subnets " + strings.Join(subnets, ", ") + "; move them to a network of your own"})
}

func (p preflight) atRisk(ctx context.Context) ([]string, error) {
	networks, err := p.azure.List(ctx, "virtualNetworks")
	if err != nil {
		return nil, err
	}
	var subnets []string
	for _, listed := range networks {
		if !strings.HasPrefix(nested.Text(listed, "name"), "aks-vnet-") {
			continue // AKS did not make it, and will not write it
		}
		var network armnetwork.VirtualNetwork
		if err := p.azure.Read(ctx, nested.Text(listed, "id"), &network); err != nil {
			return nil, err
		}
		for _, subnet := range p.dropped(hazards.FromNetwork(&network)) {
			consequence := " (empty, so it would be deleted silently)"
			if len(subnet.UsedBy) > 0 {
				consequence = " (in use, so the cluster would fail)"
			}
			subnets = append(subnets, subnet.Name+consequence)
		}
	}
	return subnets, nil
}

func (p preflight) dropped(network hazards.Network) []hazards.Subnet {
	if p.put.Subnets != nil {
		return hazards.DroppedSubnets(network, p.put)
	}
	return hazards.ForeignSubnets(hazards.Pool{ID: p.azure.ClusterID(), NodeResourceGroup: p.azure.NodeResourceGroup}, network)
}
