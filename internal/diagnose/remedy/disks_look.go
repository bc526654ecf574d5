package remedy

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/text/nested"
)

func (r Disks) instances(ctx context.Context) ([]hazards.Instance, error) {
	sets, err := r.Azure.List(ctx, "virtualMachineScaleSets")
	if err != nil {
		return nil, fmt.Errorf("list scale sets: %w", err)
	}
	if r.Pool != "" {
		sets = slices.DeleteFunc(sets, func(set map[string]any) bool {
			return !strings.EqualFold(azure.PoolOf(set), r.Pool)
		})
		if len(sets) == 0 {
			return nil, fmt.Errorf("cluster %s has no scale set for a pool named %q", r.Azure.Cluster, r.Pool)
		}
	}
	var instances []hazards.Instance
	for _, set := range sets {
		listed, err := r.Azure.ListPath(ctx, nested.Text(set, "id")+"/virtualMachines")
		if err != nil {
			return nil, fmt.Errorf("list the instances of %s: %w", nested.Text(set, "name"), err)
		}
		var models []armcompute.VirtualMachineScaleSetVM
		data, _ := json.Marshal(listed) // it came from JSON
		if err := json.Unmarshal(data, &models); err != nil {
			return nil, fmt.Errorf("read the instances of %s: %w", nested.Text(set, "name"), err)
		}
		instances = append(instances, hazards.Each(models, hazards.FromInstance)...)
	}
	return instances, nil
}

// look sets the cluster's account, or that of one node, beside instances. The
// instances must have been read first: then whatever attaches or detaches a
// disk during the look has also changed the ETag that the write will carry.
func (r Disks) look(ctx context.Context, instances []hazards.Instance, node string) (storage hazards.Storage, err error) {
	var named, placed metav1.ListOptions
	if node != "" {
		named.FieldSelector = fields.OneTermEqualSelector("metadata.name", node).String()
		placed.FieldSelector = fields.OneTermEqualSelector("spec.nodeName", node).String()
	}
	core := r.Kube.Typed.CoreV1()
	volumes, err := core.PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return storage, fmt.Errorf("list PersistentVolumes: %w", err)
	}
	pods, err := core.Pods(metav1.NamespaceAll).List(ctx, placed)
	if err != nil {
		return storage, fmt.Errorf("list pods: %w", err)
	}
	attachments, err := r.Kube.Typed.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})
	if err != nil {
		return storage, fmt.Errorf("list VolumeAttachments: %w", err)
	}
	// One that a repair has made, and may have left as it died, is no sign that the disk is wanted.
	attachments.Items = slices.DeleteFunc(attachments.Items, func(va storagev1.VolumeAttachment) bool { return madeByRepair(&va) })
	nodes, err := core.Nodes().List(ctx, named)
	if err != nil {
		return storage, fmt.Errorf("list nodes: %w", err)
	}
	return hazards.Storage{
		Instances:   instances,
		Volumes:     hazards.Each(volumes.Items, hazards.FromVolume),
		Pods:        hazards.Each(pods.Items, hazards.FromPod),
		Attachments: hazards.Each(attachments.Items, hazards.FromAttachment),
		Nodes:       hazards.Each(nodes.Items, hazards.FromNode),
		Listed:      hazards.AllListed(),
	}, nil
}

// readDisks reads each disk by its id, since it may lie in any resource group.
// One that cannot be found, such as a VHD, is left out, which makes it unsafe.
func (r Disks) readDisks(ctx context.Context, ids []string) (disks []hazards.Disk, err error) {
	for _, id := range ids {
		if !strings.HasPrefix(id, "/") {
			continue
		}
		var disk armcompute.Disk
		if err := r.Azure.Read(ctx, id, &disk); err == nil {
			disks = append(disks, hazards.FromDisk(&disk))
		} else if !azure.IsNotFound(err) {
			return nil, fmt.Errorf("read disk %s: %w", id, err)
		}
	}
	return disks, nil
}
