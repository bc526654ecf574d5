// Package disks holds the steps that simulate or serve the Azure disk driver, attach a disk
// without its knowledge, and detach the disks that it has lost track of.
package disks

import "github.com/relapse/relapse/internal/experiment/step"

// Kinds returns the steps of this family.
func Kinds() step.Kinds {
	return step.Kinds{
		"runDiskDriver":     &RunDiskDriver{},
		"runCSIAttacher":    &RunCSIAttacher{},
		"publishDiskLimit":  &PublishDiskLimit{},
		"attachDisk":        &AttachDisk{},
		"detachOrphanDisks": &DetachOrphanDisks{},
	}
}
