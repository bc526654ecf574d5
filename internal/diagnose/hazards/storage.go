package hazards

import "time"

// Instance is a scale set instance, or a plain VM.
type Instance struct {
	Source
	VM
	// NodeName is the computer name in lower case.
	NodeName          string
	ProvisioningState string
	ETag              string
	Disks             []DataDisk
	// DisksUnknown says that the list of disks was cut out of the input.
	DisksUnknown bool
	// PlainVM is the name of a machine that is in no scale set.
	PlainVM string
	Zones   []string
}

// DataDisk is an entry of an instance's dataDisks.
type DataDisk struct {
	// ID is the managed disk's id, or the URL of a VHD.
	ID           string
	Name         string
	LUN          int32
	CreateOption string
	ToBeDetached bool
	Line         int
}

// Disk is a managed disk's own resource.
type Disk struct {
	ID     string
	Shared bool
	// Attached says that some machine holds it.
	Attached bool
}

// Volume is a PersistentVolume.
type Volume struct {
	Name string
	// DiskID is empty for a volume that is not an Azure disk.
	DiskID string
	// Claim is NAMESPACE/NAME, or empty.
	Claim    string
	InTree   bool
	Shared   bool
	Deleting bool
}

// Attachment is a VolumeAttachment, in any state.
type Attachment struct {
	Source
	Name     string
	Attacher string
	Node     string
	Volume   string
	// DiskID is set for an inline volume.
	DiskID string

	Attached, Deleting bool
	Created, Deleted   time.Time
	// Error is the detachError of one that is being deleted, and otherwise the attachError.
	Error     string
	ErrorTime time.Time
}

// Pod is a pod's node, state and volumes.
type Pod struct {
	// Name and each of Claims are NAMESPACE/NAME.
	Name     string
	Node     string
	Finished bool
	Claims   []string
	// DiskIDs are its inline Azure disks.
	DiskIDs []string

	Running, Ready, HostNetwork, CiliumAgent bool
}

// Storage is what Azure and Kubernetes each report about disks and their attachments.
type Storage struct {
	Instances   []Instance
	Disks       []Disk
	Nodes       []Node
	Volumes     []Volume
	Attachments []Attachment
	Pods        []Pod
	// Listed says which lists are complete. With the zero value, no disk is safe to detach.
	Listed Listed
}

// Listed marks the lists that were read to their end without an error.
type Listed struct {
	Disks, Volumes, Attachments, Pods bool
}

// AllListed marks every list complete. It is for callers that stop at the first failed list call.
func AllListed() Listed { return Listed{true, true, true, true} }
