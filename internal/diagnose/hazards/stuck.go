package hazards

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"
)

const (
	// StuckAfter is how long an attach, a detach or a start-up taint may last. It is well
	// over the six minutes after which Kubernetes gives up on an unmount.
	StuckAfter = 15 * time.Minute
	// readGap allows for Azure and Kubernetes having been read at different moments.
	readGap = 2 * time.Minute
)

// DiskState says whether a disk is where Kubernetes wants it, and if not, why.
type DiskState int

// The states. InTransit is an attach or a detach that may yet finish, and Unverified an
// attachment whose machine is not in the input.
const (
	Settled DiskState = iota
	InTransit
	Unverified
	DetachStuck
	AttachStuck
	NodeGone
	MissingInAzure
)

// Placement is the judgement of one disk on one node.
type Placement struct {
	Source
	Disk, Node string
	State      DiskState
	// Attachment is zero for an in-tree disk, and for one that only Azure tells of.
	Attachment Attachment
	// For is how long the attach or detach has lasted. Timed says that the input shows it.
	For   time.Duration
	Timed bool
	// FailedInAzure says that the machine is Failed, with the disk marked toBeDetached.
	FailedInAzure bool
}

// JudgePlacements judges each Azure disk that Kubernetes has on a node or is moving, and
// each that Azure is detaching. allNodes says that s.Nodes is the cluster's whole list.
func JudgePlacements(s Storage, allNodes bool) []Placement {
	j := placementJudge{indexStorage(s), IndexMachines(s.Instances), latestTime(s), allNodes && len(s.Nodes) > 0, map[[2]string]bool{}}
	var judged []Placement
	add := func(p Placement, isNew bool) {
		if isNew {
			judged = append(judged, p)
		}
	}
	for _, a := range s.Attachments {
		if id := cmp.Or(a.DiskID, j.volumes[a.Volume].DiskID); id != "" || a.Attacher == DiskDriver {
			p := j.attachment(a, id)
			j.claim(p.Node, p.Disk)
			add(p, a.Attached || a.Error != "" || a.Deleting || p.State != InTransit || !a.Created.IsZero())
		}
	}
	for _, instance := range s.Instances {
		for _, disk := range instance.Disks {
			if disk.ToBeDetached {
				p := Placement{Source: Source{instance.File, disk.Line}, Disk: diskName(disk), Node: instance.NodeName, State: InTransit}
				if instance.failed() {
					p.State, p.FailedInAzure = DetachStuck, true
				}
				add(p, j.claim(p.Node, p.Disk))
			}
		}
	}
	for _, n := range s.Nodes {
		for _, name := range n.VolumesAttached {
			if key := DiskKey(name); key != strings.Trim(strings.ToLower(name), "/") && !j.hasUnnamed(n.Name) {
				state := presence(j.machines.Of(n), func(d DataDisk) bool { return DiskKey(d.ID) == key })
				add(Placement{Source: n.Source, Disk: path.Base(name), Node: n.Name, State: state}, j.claim(n.Name, path.Base(name)))
			}
		}
	}
	return judged
}

type placementJudge struct {
	storageIndex
	machines Machines
	now      time.Time
	allNodes bool
	claimed  map[[2]string]bool
}

// latestTime stands in for the clock, so that a file gives the same result on any day.
func latestTime(s Storage) (latest time.Time) {
	for _, n := range s.Nodes {
		latest = later(latest, n.Heartbeat)
	}
	for _, a := range s.Attachments {
		latest = later(latest, a.ErrorTime)
	}
	return latest
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func diskName(d DataDisk) string {
	if d.ID == "" {
		return d.Name
	}
	return path.Base(d.ID)
}

func (i Instance) failed() bool { return strings.EqualFold(i.ProvisioningState, "Failed") }

// claim reports whether this is the first judgement of the disk on the node.
func (j placementJudge) claim(node, disk string) bool {
	key := [2]string{strings.ToLower(node), strings.ToLower(disk)}
	first := !j.claimed[key]
	j.claimed[key] = true
	return first
}

// hasUnnamed reports whether a disk is leaving the node that cannot be told from the others.
func (j placementJudge) hasUnnamed(node string) bool {
	return slices.ContainsFunc(j.attachments[strings.ToLower(node)], func(a Attachment) bool {
		_, known := j.volumes[a.Volume]
		return a.Deleting && !known && a.DiskID == "" && a.Attacher == DiskDriver
	})
}

func (j placementJudge) attachment(a Attachment, diskID string) Placement {
	p := Placement{Source: a.Source, Disk: cmp.Or(a.Volume, a.Name), Node: a.Node, Attachment: a}
	if diskID != "" {
		p.Disk = path.Base(diskID)
	}
	node := Node{Name: a.Node}
	nodes := j.nodes[strings.ToLower(a.Node)]
	if len(nodes) > 0 {
		node = *nodes[0]
	}
	machines := j.machines.Of(node)
	isOurs := func(d DataDisk) bool { return j.attaches(a, d) }
	p.FailedInAzure = slices.ContainsFunc(machines, func(i Instance) bool {
		return i.failed() && slices.ContainsFunc(i.Disks, func(d DataDisk) bool { return d.ToBeDetached && isOurs(d) })
	})
	start := a.Created
	if a.Deleting {
		start = a.Deleted
	}
	timed := !start.IsZero() && !j.now.IsZero()
	if p.Timed = timed; timed {
		p.For = max(j.now.Sub(start), 0)
	}
	stuck := p.For >= StuckAfter || a.Error != ""
	switch {
	case a.Deleting && stuck || p.FailedInAzure:
		p.State = DetachStuck
	case timed && p.For < readGap && a.Error == "":
		// It may be newer than the list of Nodes, or than what Azure showed.
		if p.State = InTransit; a.Attached && !a.Deleting && presence(machines, isOurs) == Settled {
			p.State = Settled
		}
	case j.allNodes && len(nodes) == 0 && (a.Attached || stuck) && (!a.Deleting || !timed):
		p.State = NodeGone
	case a.Deleting || !a.Attached && !stuck:
		p.State = InTransit
	case !a.Attached:
		p.State = AttachStuck
	default:
		// Without its PersistentVolume, the attachment may be for any of the machine's disks.
		if p.State = presence(machines, isOurs); p.State == MissingInAzure && diskID == "" && len(machines[0].Disks) > 0 {
			p.State = Unverified
		}
	}
	return p
}

// presence looks for a disk on each copy of a machine that the input holds.
func presence(machines []Instance, isOurs func(DataDisk) bool) DiskState {
	state := Unverified
	for _, m := range machines {
		switch {
		case slices.ContainsFunc(m.Disks, isOurs):
			return Settled
		case m.DisksUnknown || slices.ContainsFunc(m.Disks, func(d DataDisk) bool { return d.ID == "" }):
		case m.ProvisioningState != "" && !strings.EqualFold(m.ProvisioningState, "Succeeded") && !m.failed():
			state = InTransit
		case state != InTransit:
			state = MissingInAzure
		}
	}
	return state
}
