package survey

import (
	"context"
	"fmt"
	"net/http"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/diagnose/inventory"
)

// AzureRole is the access to Azure that a survey needs.
const AzureRole = "the Reader role on the cluster and on its node resource group"

func (s *surveyor) azure(ctx context.Context, az *azure.Client) error {
	for _, kind := range []string{inventory.ManagedClusters, inventory.AgentPools, inventory.Instances, inventory.Disks, inventory.Networks} {
		resources, err := az.List(ctx, kind)
		if err == nil && kind == inventory.Instances {
			resources, err = appendPlainVMs(ctx, az, resources)
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			s.missedAzure(kind, err)
		default:
			if err := s.emitList(kind, resources); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendPlainVMs adds the machines that are in no scale set, such as Karpenter's.
func appendPlainVMs(ctx context.Context, az *azure.Client, instances []map[string]any) ([]map[string]any, error) {
	vms, err := az.ListPath(ctx, az.GroupID(az.NodeResourceGroup)+"/providers/Microsoft.Compute/virtualMachines")
	if azure.Status(err) == http.StatusNotImplemented { // the emulator has scale sets only
		return instances, nil
	}
	return append(instances, vms...), err
}

func (s *surveyor) missedAzure(kind string, err error) {
	supply := ""
	if azure.Status(err) == http.StatusForbidden {
		supply = AzureRole
	}
	s.missed(kind, "listing "+kind+" failed: "+azure.Explain(err).Error(), supply)
}

// Networks adds a cluster and the networks of its node resource group to the inventory.
func Networks(ctx context.Context, az *azure.Client, inv *inventory.Inventory) error {
	s := &surveyor{emit: func(_ string, document []byte) error { return inv.Add("", document) }}
	for _, kind := range []string{inventory.ManagedClusters, inventory.Networks} {
		resources, err := az.List(ctx, kind)
		if err == nil {
			err = s.emitList(kind, resources)
		}
		if err != nil {
			return fmt.Errorf("list %s, which needs %s: %w", kind, AzureRole, azure.Explain(err))
		}
	}
	return nil
}

func (s *surveyor) emitList(kind string, resources []map[string]any) error {
	return s.emitValue("azure-"+kind, map[string]any{"value": append([]map[string]any{}, resources...)})
}
