package audit

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/relapse/relapse/internal/diagnose/hazards"
)

// stuckDisks reports the disks that cannot get to, or away from, a node. listed holds
// the nodes that are already reported as lacking their machine.
func (a *auditor) stuckDisks(storage hazards.Storage, listed map[string]bool) {
	var open groups[missingInput]
	for _, p := range hazards.JudgePlacements(storage, a.Whole("Node")) {
		switch p.State {
		case hazards.InTransit:
			open.add(missingInput{"it is being attached or detached, or its machine is being updated", "the same input again in a quarter of an hour"}, p.Source, p.Disk)
		case hazards.Unverified:
			if p.Attachment.Name != "" && !listed[strings.ToLower(p.Node)] {
				open.add(missingInput{"the input does not show whether Azure has it attached", "kubectl get nodes,pv -o json, and " + supplyInstances}, p.Source, p.Disk)
			}
		case hazards.Settled:
			a.judged(StuckDisk)
		default:
			a.judged(StuckDisk)
			a.stuckDisk(p)
		}
	}
	a.skipAll(StuckDisk, "disk", open)
}

func (a *auditor) stuckDisk(p hazards.Placement) {
	f := Finding{Rule: StuckDisk, Severity: Error, Object: "disk " + p.Disk + " on Node " + p.Node, Place: Place(p.Source)}
	attachment, lasted := "Its VolumeAttachment "+p.Attachment.Name, ""
	if p.For > 0 {
		lasted = " for " + duration.HumanDuration(p.For)
	}
	failure := func(field string) string {
		if p.Attachment.Error == "" {
			return "."
		}
		return ", with the " + field + ": " + strings.TrimSuffix(p.Attachment.Error, ".") + "."
	}
	// The first tries often fail while another operation holds the disk or the machine.
	if p.Timed && p.For < hazards.StuckAfter && !p.FailedInAzure && (p.State == hazards.DetachStuck || p.State == hazards.AttachStuck) {
		f.Severity = Warning
	}
	switch p.State {
	case hazards.DetachStuck:
		if p.Attachment.Deleting {
			f.Message = attachment + " has been in deletion" + lasted + failure("detachError") + " "
		}
		if p.FailedInAzure {
			f.Message += "The machine is Failed, and still has the disk, marked toBeDetached. "
		}
		f.Message += "Until the detach succeeds, a pod that needs the disk on another node cannot start."
		f.Fix = "Clear the machine's failure with az vmss update-instances or az vm update, so that the detach is tried again. If it still fails, drain the node and delete its machine."
		f.Scenario = "disks-detach-keeps-failing"
	case hazards.AttachStuck:
		f.Message = attachment + " has been waiting" + lasted + failure("attachError") + " Its pod hangs in ContainerCreating."
		f.Fix = "Look at the disk with az disk show. If another machine holds it, free it there; relapse repair does that for an orphan."
		f.Scenario = "disks-held-by-another-instance"
	case hazards.NodeGone:
		f.Message = attachment + " is for a node that is not in the list of Nodes. While it stays, Kubernetes attaches the disk to no other node."
		f.Fix = "Make sure that the machine is gone or stopped, then delete the VolumeAttachment. The controller manager may take some minutes to notice."
		f.Scenario = "disks-attached-to-deleted-node"
	default:
		f.Message = "Kubernetes has it attached here, but Azure does not have it on the machine. Its pod cannot mount it or gets I/O errors, and nothing attaches it again."
		f.Fix = "Cordon the node and delete the pod, so that Kubernetes attaches the disk afresh on another node."
		f.Scenario = "disks-detached-out-of-band"
	}
	a.add(f)
}
