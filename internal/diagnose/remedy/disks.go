package remedy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/kube"
)

// Disks detaches the disks that Azure holds on an instance where Kubernetes
// believes they are not.
type Disks struct {
	Kube  *kube.Client
	Azure *azure.Client
	// Pool narrows the repair to one pool.
	Pool string
	// Pause lies between the cordon and the second look, so that a pod which
	// was already being placed shows up, and between tries. It is 10 seconds by
	// default, and half a second on the emulator.
	Pause time.Duration
	// Logf, if set, is told of each change. It must be safe for concurrent use.
	Logf func(format string, args ...any)

	// leastWait is the least time that the CSI driver gets to answer; by default 30 seconds.
	leastWait time.Duration
}

// DiskPlan is what Apply would do.
type DiskPlan struct {
	Repairs []DiskRepair
	// Skipped says what is left alone, and why.
	Skipped []string
}

// DiskRepair is the detaching of one disk.
type DiskRepair struct {
	Node, Disk, Volume string

	instance azure.Instance
	diskID   string
}

func (r DiskRepair) String() string {
	return fmt.Sprintf("disk %s of PersistentVolume %s is attached to node %s, where nothing uses it: cordon the node, look again and detach it", r.Disk, r.Volume, r.Node)
}

// Detached is a repair that has been seen to work.
type Detached struct {
	DiskRepair
	// MayReturn says that it was made behind the back of a driver that caches the node's disks.
	MayReturn bool
	at        time.Time
}

// Warning says why the disk may return.
func (d Detached) Warning() string {
	return fmt.Sprintf("disk %s may come back: the disk driver did not detach it, and may write its cached list of node %s's disks until %s",
		d.Disk, d.Node, d.at.Add(DiskCacheLifetime).Format("15:04:05 MST"))
}

// Plan takes the first look, and changes nothing.
func (r Disks) Plan(ctx context.Context) (DiskPlan, error) {
	instances, err := r.instances(ctx)
	if err != nil {
		return DiskPlan{}, err
	}
	storage, err := r.look(ctx, instances, "")
	if err != nil {
		return DiskPlan{}, err
	}
	orphans := hazards.Each(hazards.OrphanDisks(storage), func(d *hazards.AttachedDisk) string { return d.Disk.ID })
	if storage.Disks, err = r.readDisks(ctx, orphans); err != nil {
		return DiskPlan{}, err
	}
	var plan DiskPlan
	if r.Pool == "" && slices.ContainsFunc(storage.Nodes, hazards.Node.OnPlainVM) {
		r.logf("some nodes are VMs outside any scale set, and their disks are not looked at")
	}
	for _, d := range hazards.JudgeDisks(storage) {
		switch {
		case d.Verdict == hazards.Accounted:
		case d.Verdict == hazards.Orphaned && len(d.Unsafe) == 0:
			plan.Repairs = append(plan.Repairs, DiskRepair{d.Instance.NodeName, d.Disk.Name, d.Volume, azure.Instance{
				Subscription: d.Instance.Subscription, ResourceGroup: d.Instance.ResourceGroup, ScaleSet: d.Instance.ScaleSet, ID: d.Instance.InstanceID,
			}, d.Disk.ID})
		default:
			why := cmp.Or(strings.Join(d.Unsafe, "; "), d.Why)
			plan.Skipped = append(plan.Skipped, fmt.Sprintf("disk %s on node %s is left alone: %s", d.Disk.Name, d.Instance.NodeName, why))
		}
	}
	return plan, nil
}

// Apply carries out a plan one node at a time, and returns the disks that it has
// seen detached. It detaches nothing that the plan does not name. After a
// failure on one node the rest go on.
func (r Disks) Apply(ctx context.Context, plan DiskPlan) (detached []Detached, err error) {
	var errs []error
	for todo := plan.Repairs; len(todo) > 0 && ctx.Err() == nil; {
		node := todo[0].Node
		elsewhere := func(repair DiskRepair) bool { return repair.Node != node }
		done, err := r.repairNode(ctx, slices.DeleteFunc(slices.Clone(todo), elsewhere))
		if detached = append(detached, done...); err != nil {
			errs = append(errs, fmt.Errorf("node %s: %w", node, err))
		}
		todo = slices.DeleteFunc(slices.Clone(todo), func(repair DiskRepair) bool { return !elsewhere(repair) })
	}
	return detached, cmp.Or(errors.Join(errs...), ctx.Err())
}

func (r Disks) logf(format string, args ...any) {
	if r.Logf != nil {
		r.Logf(format, args...)
	}
}
