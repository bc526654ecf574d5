package disks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// AttachDisk attaches a managed disk to a node's instance through ARM, as
// `az vmss disk attach` does. Kubernetes is not told.
type AttachDisk struct {
	// Disk is the name of a disk in the node resource group. If it does not exist, an
	// empty 1 GiB disk is created.
	Disk string `json:"disk"`
	// To selects Nodes. The disk is attached to the first by name.
	To observe.Selection `json:"to"`
}

// Validate checks the fields when the scenario is loaded.
func (a *AttachDisk) Validate() error {
	if a.Disk == "" || strings.ContainsAny(a.Disk, "/?# ") {
		return yamlfile.InField("disk", fmt.Errorf("%q is not the name of a disk", a.Disk))
	}
	if a.To.Kind != "Node" {
		return yamlfile.InField("to", errors.New("select Nodes: {apiVersion: v1, kind: Node}"))
	}
	return nil
}

// Do attaches the disk with a conditional write, and reads the instance back.
func (a *AttachDisk) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	az, err := step.AzureClient(arm)
	if err != nil {
		return nil, err
	}
	nodes, err := a.To.List(ctx, step.Scope(arm))
	if err != nil {
		return nil, err
	} else if len(nodes) == 0 {
		arm.SelectedNothing(a.To.String())
		return nil, nil
	}
	providerID, _, _ := unstructured.NestedString(nodes[0].Object, "spec", "providerID")
	instance, err := azure.ParseInstance(providerID)
	if err != nil {
		return nil, fmt.Errorf("node %s: %w", nodes[0].GetName(), err)
	}
	id := az.DiskPath(a.Disk)
	if _, err = az.Do(ctx, http.MethodGet, id, nil); azure.IsNotFound(err) {
		_, err = az.CreateDisk(ctx, a.Disk, 1, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("disk %s: %w", a.Disk, err)
	}
	holds := func(vm *armcompute.VirtualMachineScaleSetVM) bool {
		return slices.ContainsFunc(azure.DataDisks(vm), func(d *armcompute.DataDisk) bool { return strings.EqualFold(azure.DiskID(d), id) })
	}
	vm, err := az.ReadInstance(ctx, instance)
	if err != nil || holds(vm) {
		return nil, err
	}
	if vm.Etag == nil {
		return nil, fmt.Errorf("the instance of node %s has no ETag, so its disks cannot be changed safely", nodes[0].GetName())
	}
	others := azure.DataDisks(vm)
	wait, err := az.BeginSetDisks(ctx, instance, append(others, azure.DataDisk(id, others)), *vm.Etag)
	if err == nil {
		err = wait(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("attach disk %s to node %s: %w", a.Disk, nodes[0].GetName(), err)
	}
	if vm, err = az.ReadInstance(ctx, instance); err != nil || !holds(vm) {
		return nil, err
	}
	return []string{"disk " + a.Disk + " on node " + nodes[0].GetName()}, nil
}
