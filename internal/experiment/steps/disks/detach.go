package disks

import (
	"context"
	"sync"

	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/diagnose/remedy"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
)

// DetachOrphanDisks is the disk remedy of `relapse repair`. It finds the disks of
// PersistentVolumes that are attached to an instance although no pod, VolumeAttachment
// or Node status there refers to them. Node by node it cordons, checks again, detaches
// them, and puts the cordon back as it was. It has the CSI driver detach a disk where it
// can. After a write of its own, which a driver's cache may undo, it goes on watching
// while the next steps run, and detaches a disk that comes back.
type DetachOrphanDisks struct {
	// Pool narrows the remedy to one pool.
	Pool string `json:"pool,omitempty"`
	// Pause is the time between the cordon and the second check. It is 10s by default,
	// and 500ms on the emulator.
	Pause world.Duration `json:"pause,omitempty"`
	// Watch is how long a disk is watched for its return. It is 10m by default, and 0s is not at all.
	Watch world.Duration `json:"watch,omitempty"`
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
	detached, err := cure.Apply(ctx, plan)
	d.watch(arm, cure, detached)
	return hazards.Each(detached, func(d *remedy.Detached) string { return d.Disk }), err
}

// watch ends with the arm. The checks judge a disk that it fails to keep away.
func (d *DetachOrphanDisks) watch(arm *step.Arm, cure remedy.Disks, detached []remedy.Detached) {
	length := remedy.DiskCacheLifetime
	if d.Watch != "" {
		length = arm.Duration(d.Watch)
	}
	for _, disk := range detached {
		if disk.MayReturn {
			arm.Logf("%s", disk.Warning())
		}
	}
	ctx, cancel := context.WithCancel(arm.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		if err := cure.Watch(ctx, detached, length); err != nil && ctx.Err() == nil {
			arm.Logf("%v", err)
		}
	})
	arm.Defer(func(context.Context) error {
		cancel()
		watching.Wait()
		return nil
	})
}
