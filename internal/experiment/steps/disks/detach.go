package disks

import (
	"context"

	"github.com/relapse/relapse/internal/diagnose/remedy"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
)

// DetachOrphanDisks is the disk remedy of `relapse repair`. It finds the disks of
// PersistentVolumes that are attached to an instance although no pod, VolumeAttachment
// or Node status there refers to them. Node by node it cordons, checks again, detaches
// them with a conditional write, and puts the cordon back as it was.
type DetachOrphanDisks struct {
	// Pool narrows the remedy to one pool.
	Pool string `json:"pool,omitempty"`
	// Pause is the time between the cordon and the second check. It is 10s by default,
	// and 500ms on the emulator.
	Pause world.Duration `json:"pause,omitempty"`
}

// Do plans and applies the remedy.
func (d *DetachOrphanDisks) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	az, err := step.AzureClient(arm)
	if err != nil {
		return nil, err
	}
	cure := remedy.Disks{Kube: step.Kube(arm), Azure: az, Pool: d.Pool, Pause: arm.Duration(d.Pause), Logf: arm.Logf}
	plan, err := cure.Plan(ctx)
	if err != nil {
		return nil, err
	}
	for _, skipped := range plan.Skipped {
		arm.Logf("%s", skipped)
	}
	return cure.Apply(ctx, plan)
}
