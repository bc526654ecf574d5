package remedy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

const (
	detachTries = 8
	// detachTimeout bounds one node's repair, and with it the cordon.
	detachTimeout = 15 * time.Minute
)

var errInstanceBusy = errors.New("the instance is being updated")

// repairNode detaches the planned disks of one node, under a cordon that it
// leaves as it found it.
func (r Disks) repairNode(ctx context.Context, repairs []DiskRepair) (detached []Detached, err error) {
	ctx, cancel := context.WithTimeout(ctx, detachTimeout)
	defer cancel()
	node, err := r.Kube.Typed.CoreV1().Nodes().Get(ctx, repairs[0].Node, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if drainer := (Drainer{Kube: r.Kube}); !node.Spec.Unschedulable {
		// Set up first: a cordon whose answer is lost may still have been made.
		defer func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
			defer cancel()
			node.Spec.Unschedulable = true
			if failure := drainer.Cordon(ctx, node, false); failure != nil {
				err = errors.Join(err, fmt.Errorf("it may still be cordoned; run kubectl uncordon %s: %w", node.Name, failure))
			}
		}()
		if err := drainer.Cordon(ctx, node, true); err != nil {
			return nil, fmt.Errorf("cordon: %w", err)
		}
	}
	driver := r.driverOn(ctx, node.Name)
	for try := 1; ; try++ {
		select {
		case <-ctx.Done():
			return nil, errors.Join(err, ctx.Err())
		case <-time.After(max(r.pause(), retryAfter(err))):
		}
		detached, err = r.detach(ctx, repairs, driver)
		if errors.Is(err, errDriverDeclined) {
			driver = unreachable
		} else if !passing(err) {
			return detached, err
		}
		if try == detachTries {
			return nil, fmt.Errorf("gave up after %d tries: %w", try, err)
		}
		r.logf("node %s: %v; looking again", node.Name, err)
	}
}

// detach takes the second look and, straight after it, asks the driver or makes one conditional write.
func (r Disks) detach(ctx context.Context, repairs []DiskRepair, driver driverState) (detached []Detached, err error) {
	node, instance := repairs[0].Node, repairs[0].instance
	// ARM first: its reads can be throttled, and nothing slow may come between
	// the reading of the cluster and the write.
	disks, err := r.readDisks(ctx, hazards.Each(repairs, func(repair *DiskRepair) string { return repair.diskID }))
	if err != nil {
		return nil, err
	}
	vm, err := r.Azure.ReadInstance(ctx, instance)
	if err != nil {
		return nil, err
	}
	seen := hazards.FromInstance(vm)
	if strings.EqualFold(seen.ProvisioningState, "Updating") {
		return nil, errInstanceBusy
	}
	storage, err := r.look(ctx, []hazards.Instance{seen}, node)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(storage.Nodes, func(n hazards.Node) bool { return n.Name == node && !n.Unschedulable }) {
		return nil, errors.New("someone has uncordoned it, so nothing was detached")
	}
	storage.Disks = disks
	judged := hazards.JudgeDisks(storage)
	confirmed := slices.DeleteFunc(slices.Clone(repairs), func(repair DiskRepair) bool {
		objection := fmt.Errorf("disk %s is no longer attached", repair.Disk)
		if i := slices.IndexFunc(judged, func(d hazards.AttachedDisk) bool { return strings.EqualFold(d.Disk.ID, repair.diskID) }); i >= 0 {
			objection = judged[i].MayDetach()
		}
		if objection != nil {
			r.logf("node %s, on the second look: %v", node, objection)
		}
		return objection != nil
	})
	if len(confirmed) == 0 {
		return nil, nil
	}
	byDriver := driver == registered && driverCanDetach(storage, judged, confirmed)
	if byDriver {
		var asked []DiskRepair
		asked, err = r.detachByDriver(ctx, storage, confirmed)
		// The driver refuses to confirm a disk that its cache lacks, and yet detaches it.
		if errors.Is(err, errDriverDeclined) && r.allGone(ctx, confirmed) {
			asked, err = confirmed, nil
		}
		confirmed = asked
	} else {
		err = r.write(ctx, vm, seen.ETag, confirmed)
	}
	if err == nil {
		vm, err = r.Azure.ReadInstance(ctx, instance)
	}
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, repair := range confirmed {
		if slices.ContainsFunc(azure.DataDisks(vm), repair.is) {
			errs = append(errs, fmt.Errorf("disk %s was detached, and something has attached it again", repair.Disk))
			continue
		}
		r.logf("detached disk %s from node %s", repair.Disk, node)
		cached := driver != absent || volumeOf(storage, repair).InTree
		detached = append(detached, Detached{DiskRepair: repair, MayReturn: cached && !byDriver, at: time.Now()})
	}
	return detached, errors.Join(errs...)
}

func (r Disks) allGone(ctx context.Context, repairs []DiskRepair) bool {
	vm, err := r.Azure.ReadInstance(ctx, repairs[0].instance)
	return err == nil && !slices.ContainsFunc(repairs, func(repair DiskRepair) bool { return slices.ContainsFunc(azure.DataDisks(vm), repair.is) })
}

func (r Disks) write(ctx context.Context, vm *armcompute.VirtualMachineScaleSetVM, etag string, repairs []DiskRepair) error {
	kept := slices.DeleteFunc(azure.DataDisks(vm), func(d *armcompute.DataDisk) bool {
		return slices.ContainsFunc(repairs, func(repair DiskRepair) bool { return repair.is(d) })
	})
	// The SDK would retry a throttled write up to a minute later, on a look that
	// is by then that old. So each try starts with a new look.
	wait, err := r.Azure.BeginSetDisks(policy.WithRetryOptions(ctx, policy.RetryOptions{MaxRetries: -1}), repairs[0].instance, kept, etag)
	if err != nil {
		return err
	}
	return wait(ctx)
}

func (r DiskRepair) is(d *armcompute.DataDisk) bool {
	return strings.EqualFold(azure.DiskID(d), r.diskID)
}

func (r Disks) pause() time.Duration {
	if r.Azure.Simulated {
		return cmp.Or(r.Pause, 500*time.Millisecond)
	}
	return cmp.Or(r.Pause, 10*time.Second)
}

// passing reports whether a fresh look may fare better: someone else wrote
// first, ARM is throttling or unwell, or it accepted the update and then failed it.
func passing(err error) bool {
	status := azure.Status(err)
	return errors.Is(err, errInstanceBusy) || status >= http.StatusInternalServerError ||
		slices.Contains([]int{http.StatusOK, http.StatusRequestTimeout, http.StatusConflict, http.StatusPreconditionFailed, http.StatusTooManyRequests}, status)
}

func retryAfter(err error) time.Duration {
	refusal, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok || refusal.RawResponse == nil {
		return 0
	}
	if ms, err := strconv.Atoi(refusal.RawResponse.Header.Get("Retry-After-Ms")); err == nil {
		return time.Duration(ms) * time.Millisecond
	}
	seconds, _ := strconv.Atoi(refusal.RawResponse.Header.Get("Retry-After"))
	return time.Duration(seconds) * time.Second
}
