package survey

import (
	"context"
	"net/http"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/diagnose/inventory"
)

// AzureRole is the access to Azure that a survey needs.
const AzureRole = "the Reader role on the cluster and on its node resource group"

func (s *surveyor) azure(ctx context.Context, az *azure.Client) error {
	for _, kind := range []string{inventory.ManagedClusters, inventory.AgentPools, inventory.Instances, inventory.Disks, inventory.Networks} {
		resources, err := az.List(ctx, kind)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			s.missedAzure(kind, err)
		default:
			if err := s.emitValue("azure-"+kind, map[string]any{"value": append([]map[string]any{}, resources...)}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *surveyor) missedAzure(kind string, err error) {
	supply := ""
	if azure.Status(err) == http.StatusForbidden {
		supply = AzureRole
	}
	s.missed(kind, "listing "+kind+" failed: "+azure.Explain(err).Error(), supply)
}
