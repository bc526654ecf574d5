package remedy

// The CSI driver writes a node's whole list of disks from its cache, so a disk that
// is detached behind its back returns with the next write. A detach that the driver
// makes itself does not. This file asks for one, as Kubernetes does: with a
// VolumeAttachment that is made and then deleted.

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/kube/poll"
)

// driverState is what is known of the CSI driver on a node.
type driverState int

const (
	absent driverState = iota
	registered
	// unreachable may have a cache, but cannot be asked.
	unreachable
)

// The driver gets these numbers of pauses to confirm an attach that is already
// made, and to detach. They are 2 and 10 minutes on Azure.
const confirmPauses, detachPauses = 12, 60

var errDriverDeclined = errors.New("the disk driver did not take the disk over")

const createdByLabel, createdByRepair = "app.kubernetes.io/created-by", "relapse-repair"

func madeByRepair(va *storagev1.VolumeAttachment) bool {
	return va.Labels[createdByLabel] == createdByRepair && va.DeletionTimestamp == nil
}

func (r Disks) driverOn(ctx context.Context, node string) driverState {
	csiNode, err := r.Kube.Typed.StorageV1().CSINodes().Get(ctx, node, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return absent
	case err != nil:
		r.logf("node %s: cannot tell whether the disk driver serves it: %v", node, err)
		return unreachable
	case slices.ContainsFunc(csiNode.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == hazards.DiskDriver }):
		return registered
	}
	return absent
}

func volumeOf(storage hazards.Storage, repair DiskRepair) hazards.Volume {
	for _, volume := range storage.Volumes {
		if hazards.DiskKey(volume.DiskID) == hazards.DiskKey(repair.diskID) {
			return volume
		}
	}
	return hazards.Volume{}
}

// driverCanDetach is false where the instance has a disk that the driver may not
// know of, since the driver's write would drop it. It is also false for a disk that
// another node waits for: if that node got it first, our request would take it away again.
func driverCanDetach(storage hazards.Storage, judged []hazards.AttachedDisk, repairs []DiskRepair) bool {
	for _, d := range judged {
		repaired := slices.ContainsFunc(repairs, func(repair DiskRepair) bool { return strings.EqualFold(repair.diskID, d.Disk.ID) })
		inTree := volumeOf(storage, DiskRepair{diskID: d.Disk.ID}).InTree
		if inTree || !repaired && d.Verdict != hazards.Accounted {
			return false
		}
	}
	return !slices.ContainsFunc(repairs, func(repair DiskRepair) bool {
		volume := volumeOf(storage, repair)
		wanted := slices.ContainsFunc(storage.Attachments, func(a hazards.Attachment) bool { return a.Volume == volume.Name })
		return wanted || volume.Deleting // external-attacher refuses a volume that is being deleted
	})
}

// detachByDriver returns the repairs that the driver has carried out.
func (r Disks) detachByDriver(ctx context.Context, storage hazards.Storage, repairs []DiskRepair) (done []DiskRepair, err error) {
	// All are made first, so that the driver can detach them in one write.
	var made []string
	for _, repair := range repairs {
		name, failure := r.adopt(ctx, volumeOf(storage, repair), repair.Node)
		if name != "" {
			made = append(made, name)
		}
		if err = failure; err != nil {
			break
		}
	}
	// After an interrupt too, or Kubernetes would count the disks as wanted.
	cleanUp, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	var released []string
	for i, name := range made {
		gone, failure := r.release(cleanUp, storage.Instances, name, repairs[i])
		if failure != nil {
			return nil, fmt.Errorf("delete the VolumeAttachments %s, which this repair made: %w", strings.Join(made[i:], ", "), failure)
		}
		if gone {
			released, done = append(released, name), append(done, repairs[i])
		}
	}
	for _, name := range released {
		if failure := r.awaitGone(ctx, name); failure != nil {
			return nil, failure
		}
	}
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w: %w", errDriverDeclined, err)
	}
	return done, err
}

// adopt makes a VolumeAttachment for a disk that is attached already, and waits for
// the driver to agree. It returns the name if the object may exist by our doing.
func (r Disks) adopt(ctx context.Context, volume hazards.Volume, node string) (string, error) {
	// Under the name that Kubernetes would give it, there can never be two.
	name := fmt.Sprintf("csi-%x", sha256.Sum256([]byte(volume.DiskID+hazards.DiskDriver+node)))
	attachments := r.Kube.Typed.StorageV1().VolumeAttachments()
	_, err := attachments.Create(ctx, &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{createdByLabel: createdByRepair}},
		Spec:       storagev1.VolumeAttachmentSpec{Attacher: hazards.DiskDriver, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume.Name}},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		if found, failure := attachments.Get(ctx, name, metav1.GetOptions{}); failure == nil && madeByRepair(found) {
			err = nil
		}
	}
	switch {
	case apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) || apierrors.IsInvalid(err):
		return "", err
	case err != nil:
		return name, err
	}
	r.logf("made VolumeAttachment %s, to have the disk driver detach %s from node %s", name, volume.Name, node)
	var refusal error
	err = poll.Until(ctx, r.pause()/5, r.wait(confirmPauses), func(ctx context.Context) error {
		va, err := attachments.Get(ctx, name, metav1.GetOptions{})
		switch {
		case err != nil || va.Status.Attached:
			return err
		case va.Status.AttachError != nil:
			refusal = errors.New(va.Status.AttachError.Message)
			return nil
		}
		return fmt.Errorf("VolumeAttachment %s is not attached", name)
	})
	return name, cmp.Or(err, refusal)
}

// release deletes our VolumeAttachment, unless a pod that ignores the cordon has
// come to need it. Kubernetes then takes it for its own.
func (r Disks) release(ctx context.Context, instances []hazards.Instance, name string, repair DiskRepair) (deleted bool, err error) {
	storage, err := r.look(ctx, instances, repair.Node)
	if err != nil {
		return false, err
	}
	if d := verdictOn(storage, repair); d.Verdict == hazards.Accounted {
		r.logf("node %s: disk %s stays, since %s", repair.Node, repair.Disk, d.Why)
		return false, nil
	}
	if err := r.Kube.Typed.StorageV1().VolumeAttachments().Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return false, err
	}
	return true, nil
}

// verdictOn is Undecided for a disk that no instance in storage holds.
func verdictOn(storage hazards.Storage, repair DiskRepair) hazards.AttachedDisk {
	for _, d := range hazards.JudgeDisks(storage) {
		if strings.EqualFold(d.Disk.ID, repair.diskID) {
			return d
		}
	}
	return hazards.AttachedDisk{}
}

func (r Disks) awaitGone(ctx context.Context, name string) error {
	return poll.Until(ctx, r.pause()/5, r.wait(detachPauses), func(ctx context.Context) error {
		va, err := r.Kube.Typed.StorageV1().VolumeAttachments().Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return nil
		case err != nil:
			return err
		case va.Status.DetachError != nil:
			return fmt.Errorf("the disk driver fails to detach VolumeAttachment %s, and keeps trying: %s", name, va.Status.DetachError.Message)
		}
		return fmt.Errorf("the disk driver has not detached VolumeAttachment %s yet", name)
	})
}

// wait is never so short that a busy machine would take the driver for absent.
func (r Disks) wait(pauses time.Duration) time.Duration {
	return max(pauses*r.pause(), cmp.Or(r.leastWait, 30*time.Second))
}
