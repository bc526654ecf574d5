package remedy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

// DiskCacheLifetime is how long the in-tree provider and the CSI driver keep a node's list of disks.
const DiskCacheLifetime = 10 * time.Minute

// maxReturns keeps the remedy from fighting a writer that never stops.
const maxReturns = 5

type watchedDisk struct {
	Detached
	returns int
}

// Watch detaches again any disk that a driver's cache brings back. A disk is watched
// until it has stayed away for length, or is deleted, or is in use.
func (r Disks) Watch(ctx context.Context, detached []Detached, length time.Duration) error {
	var watched []*watchedDisk
	for _, d := range detached {
		if d.MayReturn && length > 0 {
			watched = append(watched, &watchedDisk{Detached: d})
		}
	}
	var errs []error
	for len(watched) > 0 {
		select {
		case <-ctx.Done():
			return errors.Join(append(errs, ctx.Err())...)
		case <-time.After(r.pause()):
		}
		watched = slices.DeleteFunc(watched, func(d *watchedDisk) bool {
			settled, err := r.watchOnce(ctx, d)
			over := settled || time.Since(d.at) >= length
			if over && err != nil {
				errs = append(errs, fmt.Errorf("watch disk %s on node %s: %w", d.Disk, d.Node, err))
			}
			return over
		})
	}
	return errors.Join(errs...)
}

// watchOnce says whether there is no more to do for the disk.
func (r Disks) watchOnce(ctx context.Context, d *watchedDisk) (settled bool, err error) {
	disks, err := r.readDisks(ctx, []string{d.diskID})
	switch {
	case err != nil:
		return false, err
	case len(disks) == 0:
		r.logf("disk %s is deleted, so it cannot come back", d.Disk)
		return true, nil
	case !disks[0].Attached:
		return false, nil
	}
	vm, err := r.Azure.ReadInstance(ctx, d.instance)
	if err != nil && !azure.IsNotFound(err) {
		return false, err
	}
	if !slices.ContainsFunc(azure.DataDisks(vm), d.is) {
		r.logf("disk %s is attached to another machine, so node %s cannot take it back", d.Disk, d.Node)
		return true, nil
	}
	storage, err := r.look(ctx, []hazards.Instance{hazards.FromInstance(vm)}, d.Node)
	if err != nil {
		return false, err
	}
	switch judged := verdictOn(storage, d.DiskRepair); judged.Verdict {
	case hazards.Accounted:
		r.logf("disk %s is wanted on node %s again: %s", d.Disk, d.Node, judged.Why)
		return true, nil
	case hazards.Undecided:
		return false, fmt.Errorf("it is back, and %s", judged.Why)
	}
	return r.detachAgain(ctx, d)
}

func (r Disks) detachAgain(ctx context.Context, d *watchedDisk) (settled bool, err error) {
	if d.returns++; d.returns > maxReturns {
		return true, fmt.Errorf("it is back after %d detaches; something keeps attaching it", d.returns)
	}
	r.logf("disk %s has come back to node %s, and is detached again", d.Disk, d.Node)
	again, err := r.repairNode(ctx, []DiskRepair{d.DiskRepair})
	if err != nil {
		return true, err
	}
	if len(again) > 0 {
		d.Detached = again[0]
	}
	return !d.MayReturn, nil
}
