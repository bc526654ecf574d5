package hazards

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// DiskVerdict says whether Kubernetes accounts for an attached disk.
type DiskVerdict int

const (
	// Undecided means that the input is not enough to tell.
	Undecided DiskVerdict = iota
	// Accounted means that Kubernetes wants the disk there, or does not manage it.
	Accounted
	// Orphaned means that Azure has a Kubernetes disk attached to a node where
	// Kubernetes has no record of it.
	Orphaned
)

// SharedDisk is the entry of Unsafe for a disk that several machines may hold.
const SharedDisk = "it is a shared disk"

// AttachedDisk is the judgement of one data disk on one instance.
type AttachedDisk struct {
	Instance Instance
	Disk     DataDisk
	// Volume is the PersistentVolume that owns the disk, or "".
	Volume  string
	Verdict DiskVerdict
	// Why explains a verdict other than Orphaned. Supply is the input, if any, that
	// would decide an Undecided one.
	Why, Supply string
	// Unsafe lists the reasons not to detach an orphan automatically, other than a missing cordon.
	Unsafe   []string
	Cordoned bool
}

// MayDetach returns nil if the disk can be detached now. The caller must have
// judged a fresh read, and must send Instance.ETag as If-Match.
func (d AttachedDisk) MayDetach() error {
	switch {
	case d.Verdict != Orphaned:
		return fmt.Errorf("disk %s is not known to be orphaned: %s", d.Disk.Name, d.Why)
	case len(d.Unsafe) > 0:
		return fmt.Errorf("disk %s is not safe to detach: %s", d.Disk.Name, strings.Join(d.Unsafe, "; "))
	case !d.Cordoned:
		return fmt.Errorf("disk %s is not safe to detach: node %s is not cordoned", d.Disk.Name, d.Instance.NodeName)
	}
	return nil
}

// OrphanDisks returns the disks that JudgeDisks finds Orphaned.
func OrphanDisks(s Storage) []AttachedDisk {
	return slices.DeleteFunc(JudgeDisks(s), func(d AttachedDisk) bool { return d.Verdict != Orphaned })
}

// JudgeDisks judges every data disk of every instance.
func JudgeDisks(s Storage) []AttachedDisk {
	index := indexStorage(s)
	var judged []AttachedDisk
	for _, instance := range s.Instances {
		for _, disk := range instance.Disks {
			judged = append(judged, index.judge(instance, disk))
		}
	}
	return judged
}

// storageIndex keeps the judgement linear in the size of the cluster.
type storageIndex struct {
	Listed
	nodes       map[string][]*Node      // by name
	volumes     map[string]Volume       // by name
	owners      map[string][]Volume     // by DiskKey
	shared      map[string]bool         // by DiskKey, for each disk that was read
	attachments map[string][]Attachment // by node
	pods        map[string][]Pod        // by node
}

func indexStorage(s Storage) storageIndex {
	x := storageIndex{s.Listed, map[string][]*Node{}, map[string]Volume{}, map[string][]Volume{},
		map[string]bool{}, map[string][]Attachment{}, map[string][]Pod{}}
	for i, n := range s.Nodes {
		name := strings.ToLower(n.Name)
		x.nodes[name] = append(x.nodes[name], &s.Nodes[i])
	}
	for _, v := range s.Volumes {
		x.volumes[v.Name] = v
		if v.DiskID != "" {
			x.owners[DiskKey(v.DiskID)] = append(x.owners[DiskKey(v.DiskID)], v)
		}
	}
	for _, d := range s.Disks {
		x.shared[DiskKey(d.ID)] = d.Shared
	}
	for _, a := range s.Attachments {
		x.attachments[strings.ToLower(a.Node)] = append(x.attachments[strings.ToLower(a.Node)], a)
	}
	for _, p := range s.Pods {
		if !p.Finished {
			x.pods[strings.ToLower(p.Node)] = append(x.pods[strings.ToLower(p.Node)], p)
		}
	}
	return x
}

// provisioned matches the names that Kubernetes gives the disks it creates.
var provisioned = regexp.MustCompile(`(?i)[/-]pvc-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

func (x storageIndex) judge(instance Instance, disk DataDisk) AttachedDisk {
	d := AttachedDisk{Instance: instance, Disk: disk}
	owners := x.owners[DiskKey(disk.ID)]
	if len(owners) > 0 {
		d.Volume = owners[0].Name
	}
	nodes := slices.DeleteFunc(slices.Clone(x.nodes[instance.NodeName]), func(n *Node) bool { return !instance.mayRun(*n) })
	if d.Why = x.whyAttached(instance, disk, nodes, owners); d.Why != "" {
		d.Verdict = Accounted
		return d
	}

	nodeSeen := slices.ContainsFunc(nodes, func(n *Node) bool { return !n.StatusUnknown })
	// The in-tree plugin made no VolumeAttachments: the Node's status is its only record.
	inTree := len(owners) > 0 && owners[0].InTree || len(owners) == 0 && slices.ContainsFunc(nodes, usesInTree)
	unresolved := slices.IndexFunc(x.attachments[instance.NodeName], func(a Attachment) bool {
		return x.unresolved(a, instance)
	})
	switch state := strings.ToLower(instance.ProvisioningState); {
	case disk.ID == "" || instance.NodeName == "":
		d.Why, d.Supply = "the input lacks the disk's id or the instance's computer name", "az vmss list-instances, unfiltered"
	case state != "" && state != "succeeded" && state != "failed":
		d.Why = "the instance is " + instance.ProvisioningState + ", so the disk may be on its way in or out"
	case !nodeSeen && (inTree || len(owners) == 0 || !x.Attachments):
		d.Why, d.Supply = "the status of Node "+instance.NodeName+" is not in the input", "kubectl get nodes,volumeattachments,pv -o json"
	case !inTree && !x.Attachments:
		d.Why, d.Supply = "the VolumeAttachments are not in the input", "kubectl get volumeattachments,pv -o json"
	case len(owners) == 0 && unresolved >= 0:
		d.Why = "VolumeAttachment " + x.attachments[instance.NodeName][unresolved].Name + " may be for this disk, and its PersistentVolume is not in the input"
		d.Supply = "kubectl get pv -o json"
	case len(owners) == 0 && !provisioned.MatchString(disk.ID) && !x.Volumes:
		d.Why, d.Supply = "nothing shows whether the disk belongs to Kubernetes", "kubectl get pv -o json"
	case len(owners) == 0 && !provisioned.MatchString(disk.ID):
		d.Why = "no PersistentVolume owns the disk, so it may have been attached on purpose"
	default:
		d.Verdict = Orphaned
		d.Cordoned = len(nodes) > 0 && !slices.ContainsFunc(nodes, func(n *Node) bool { return !n.Unschedulable })
		d.Unsafe = x.unsafe(instance, disk, owners, nodeSeen, unresolved >= 0)
	}
	return d
}

func usesInTree(n *Node) bool {
	return slices.ContainsFunc(n.VolumesAttached, func(name string) bool { return strings.HasPrefix(name, inTreePrefix) })
}

// whyAttached says why the disk belongs on the instance, or returns "".
func (x storageIndex) whyAttached(instance Instance, disk DataDisk, nodes []*Node, owners []Volume) string {
	same := func(id string) bool { return id != "" && DiskKey(id) == DiskKey(disk.ID) }
	switch {
	case disk.CreateOption != "" && !strings.EqualFold(disk.CreateOption, "Attach"):
		return "it comes from the scale set's model"
	case disk.ToBeDetached:
		return "it is being detached"
	case slices.ContainsFunc(nodes, func(n *Node) bool { return slices.ContainsFunc(n.VolumesInUse, same) }):
		return "it is in the node's volumesInUse"
	case slices.ContainsFunc(nodes, func(n *Node) bool { return slices.ContainsFunc(n.VolumesAttached, same) }):
		return "it is in the node's volumesAttached"
	}
	for _, a := range x.attachments[instance.NodeName] {
		if x.attaches(a, disk) {
			return "VolumeAttachment " + a.Name + " holds it there"
		}
	}
	for _, p := range x.pods[instance.NodeName] {
		claimed := slices.ContainsFunc(owners, func(v Volume) bool { return slices.Contains(p.Claims, v.Claim) })
		if claimed || slices.ContainsFunc(p.DiskIDs, same) {
			return "pod " + p.Name + " on the node uses it"
		}
	}
	return ""
}

func (x storageIndex) attaches(a Attachment, disk DataDisk) bool {
	if a.DiskID != "" {
		return DiskKey(a.DiskID) == DiskKey(disk.ID)
	}
	if v, ok := x.volumes[a.Volume]; ok {
		return v.DiskID != "" && DiskKey(v.DiskID) == DiskKey(disk.ID)
	}
	// Without the PersistentVolume, two traces remain: a provisioned disk is named
	// after its volume, and the attachment's name is a hash over the disk's id.
	if a.Volume != "" && strings.HasSuffix(DiskKey(disk.ID), "/"+strings.ToLower(a.Volume)) {
		return true
	}
	group := Segment(disk.ID, "resourceGroups")
	for _, handle := range []string{disk.ID, strings.ToLower(disk.ID), strings.Replace(disk.ID, group, strings.ToLower(group), 1)} {
		if a.Name == fmt.Sprintf("csi-%x", sha256.Sum256([]byte(handle+DiskDriver+a.Node))) {
			return true
		}
	}
	return false
}

// unresolved reports whether the Azure disk that a refers to cannot be identified.
func (x storageIndex) unresolved(a Attachment, instance Instance) bool {
	if _, ok := x.volumes[a.Volume]; ok || a.DiskID != "" || !compatible(a.Attacher, DiskDriver) {
		return false
	}
	return !slices.ContainsFunc(instance.Disks, func(d DataDisk) bool { return x.attaches(a, d) })
}

func (x storageIndex) unsafe(instance Instance, disk DataDisk, owners []Volume, nodeSeen, unresolved bool) []string {
	shared, diskSeen := x.shared[DiskKey(disk.ID)]
	var reasons []string
	add := func(applies bool, reason string) {
		if applies {
			reasons = append(reasons, reason)
		}
	}
	add(len(owners) == 0 && x.Volumes, "no PersistentVolume owns it")
	add(shared || slices.ContainsFunc(owners, func(v Volume) bool { return v.Shared }), SharedDisk)
	add(!nodeSeen, "its Node was not seen")
	add(unresolved, "a VolumeAttachment on the node names an unknown PersistentVolume")
	add(x.Listed != AllListed(), "not all of the disks, PersistentVolumes, VolumeAttachments and pods were listed")
	add(x.Disks && !diskSeen, "the disk itself was not read, so it may be shared")
	add(instance.ETag == "", "the instance has no ETag to send as If-Match")
	return reasons
}
