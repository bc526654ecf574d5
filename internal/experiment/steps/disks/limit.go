package disks

import (
	"context"
	"errors"
	"fmt"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// PublishDiskLimit creates the CSINode that tells the scheduler how many disks a node
// can attach, as the driver's pod does once it runs there. Until then the scheduler
// knows of no limit. A node that has a CSINode is left alone.
type PublishDiskLimit struct {
	// Of selects Nodes.
	Of observe.Selection `json:"of"`
	// Limit is the maximum number of disks on each node.
	Limit int32 `json:"limit"`
}

// Validate checks the fields when the scenario is loaded.
func (p *PublishDiskLimit) Validate() error {
	if p.Of.Kind != "Node" {
		return yamlfile.InField("of", errors.New("select Nodes: {apiVersion: v1, kind: Node}"))
	}
	if p.Limit < 1 {
		return yamlfile.InField("limit", errors.New("the limit must be at least 1"))
	}
	return nil
}

// Do creates the CSINodes.
func (p *PublishDiskLimit) Do(ctx context.Context, arm *step.Arm) (changed []string, err error) {
	nodes, err := p.Of.List(ctx, step.Scope(arm))
	if err != nil {
		return nil, err
	}
	if len(nodes) == 0 {
		arm.SelectedNothing(p.Of.String())
	}
	for _, node := range nodes {
		name := node.GetName()
		_, err := arm.Kubernetes().StorageV1().CSINodes().Create(ctx, &storagev1.CSINode{
			ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: name, UID: node.GetUID()}}},
			Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
				{Name: hazards.DiskDriver, NodeID: name, Allocatable: &storagev1.VolumeNodeResources{Count: &p.Limit}},
			}},
		}, metav1.CreateOptions{})
		if err == nil {
			changed = append(changed, "CSINode/"+name)
		} else if !apierrors.IsAlreadyExists(err) {
			return changed, fmt.Errorf("create CSINode %s: %w", name, err)
		}
	}
	return changed, nil
}
