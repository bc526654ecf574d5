package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/hazards"
)

const supplyInstances = "az vmss list-instances -o json, or az vm list -o json for plain VMs; with --context, --subscription, --resource-group and --cluster"

func (a *auditor) disks() {
	storage := a.Storage()
	var open groups[missingInput]
	for _, d := range hazards.JudgeDisks(storage) {
		at := hazards.Source{File: d.Instance.File, Line: d.Disk.Line}
		if d.Verdict == hazards.Undecided {
			open.add(missingInput{d.Why, d.Supply}, at, d.Disk.Name)
			continue
		}
		if !d.Disk.ToBeDetached { // stuckDisks reports those
			a.judged(OrphanDisk)
		}
		if d.Verdict == hazards.Orphaned {
			a.orphan(d, at, storage.Listed.Volumes)
		}
	}
	a.skipAll(OrphanDisk, "disk", open)
	a.stuckDisks(storage, a.machines())
}

// machines reports the nodes whose disks in Azure are unknown, and returns their names in lower case.
func (a *auditor) machines() map[string]bool {
	var unseen groups[missingInput]
	listed := map[string]bool{}
	for _, instance := range a.Instances {
		if instance.DisksUnknown {
			listed[instance.NodeName] = true
			unseen.add(missingInput{"the data disks of its machine are not in the input", "the output of az without --query"}, instance.Source, instance.NodeName)
		} else if len(instance.Disks) == 0 {
			a.judged(OrphanDisk)
		}
	}
	// Report missing machines only if the input mentions disks at all.
	hasDisks := len(a.Instances) > 0 || slices.ContainsFunc(a.Volumes, func(v hazards.Volume) bool { return v.DiskID != "" })
	machines := hazards.IndexMachines(a.Instances)
	for _, n := range a.Nodes {
		_, onScaleSet := n.VM()
		onAKS := onScaleSet || n.OnPlainVM() && (n.PoolName() != "" || n.KarpenterPool() != "")
		if (hasDisks && (onScaleSet || n.OnPlainVM()) || onAKS && len(n.VolumesAttached) > 0) && len(machines.Of(n)) == 0 {
			listed[strings.ToLower(n.Name)] = true
			unseen.add(missingInput{"its machine is not in the input, so what Azure has attached is unknown", supplyInstances}, n.Source, n.Name)
		}
	}
	a.skipAll(OrphanDisk, "Node", unseen)
	if hasDisks && len(a.Instances)+len(a.Nodes) == 0 {
		a.skip(OrphanDisk, hazards.Source{}, "PersistentVolumes", "a volume alone does not say where its disk is attached",
			"az vmss list-instances -o json, and kubectl get nodes,volumeattachments -o json")
	}
	return listed
}

func (a *auditor) orphan(d hazards.AttachedDisk, at hazards.Source, volumesListed bool) {
	owner := ""
	if d.Volume != "" {
		owner = " of PersistentVolume " + d.Volume
	}
	fix := "Run relapse repair, which cordons the node, checks again and detaches the disk."
	if d.Instance.PlainVM != "" {
		fix = fmt.Sprintf("relapse repair does not detach disks from plain VMs. Cordon the node, make sure that nothing uses the disk, "+
			"then run: az vm disk detach --resource-group %s --vm-name %s --name %s", cmp.Or(d.Instance.ResourceGroup, "GROUP"), d.Instance.PlainVM, d.Disk.Name)
	} else if d.Volume == "" && volumesListed || slices.Contains(d.Unsafe, hazards.SharedDisk) {
		fix = fmt.Sprintf("relapse repair does not detach a disk that is shared or that no PersistentVolume owns. Cordon the node, make sure that nothing uses the disk, "+
			"then run: az vmss disk detach --resource-group %s --vmss-name %s --instance-id %s --lun %d",
			cmp.Or(d.Instance.ResourceGroup, "GROUP"), d.Instance.ScaleSet, d.Instance.InstanceID, d.Disk.LUN)
	}
	a.find(OrphanDisk, Error, at, "disk "+d.Disk.Name+" on Node "+d.Instance.NodeName,
		fmt.Sprintf("Azure has this disk%s at LUN %d, but Kubernetes has no record of it on this node. It cannot be attached elsewhere or deleted, so a pod that needs it hangs in ContainerCreating.", owner, d.Disk.LUN), fix)
}
