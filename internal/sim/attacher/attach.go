package attacher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/relapse/relapse/internal/azure"
)

const (
	attachFinalizer = "external-attacher/disk-csi-azure-com"
	// A VolumeAttachment records its instance and its disk, since its Node or its volume
	// may be deleted first.
	instanceAnnotation = "simulate.relapse/instance"
	diskAnnotation     = "simulate.relapse/disk"
)

// syncAttachment reports a failure as an Event and not in status.attachError.
// That field would start the controller manager's back-off, which doubles up
// to two minutes, and recovery would then measure the back-off, not the remedy.
func (a *Attacher) syncAttachment(ctx context.Context, name cache.ObjectName) error {
	va, err := a.kube.StorageV1().VolumeAttachments().Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil || va.Spec.Attacher != driverName {
		return ignoreNotFound(err)
	}
	switch {
	case va.DeletionTimestamp != nil && slices.Contains(va.Finalizers, attachFinalizer):
		return a.report(va, "DetachFailed", a.detach(ctx, va))
	case va.DeletionTimestamp == nil && !va.Status.Attached:
		return a.report(va, "AttachFailed", a.attach(ctx, va))
	}
	return nil
}

func (a *Attacher) attach(ctx context.Context, va *storagev1.VolumeAttachment) error {
	if !slices.Contains(va.Finalizers, attachFinalizer) {
		if err := a.adopt(ctx, va); err != nil {
			return err
		}
	}
	metadata, err := a.publish(ctx, va)
	if err != nil {
		return err
	}
	attached, err := json.Marshal(map[string]storagev1.VolumeAttachmentStatus{"status": {Attached: true, AttachmentMetadata: metadata}})
	if err != nil {
		return err
	}
	_, err = a.kube.StorageV1().VolumeAttachments().Patch(ctx, va.Name, types.MergePatchType, attached, metav1.PatchOptions{}, "status")
	return err
}

func (a *Attacher) detach(ctx context.Context, va *storagev1.VolumeAttachment) error {
	if err := a.unpublish(ctx, va); err != nil {
		return err
	}
	_, err := a.kube.StorageV1().VolumeAttachments().Patch(ctx, va.Name, types.StrategicMergePatchType, removeFinalizerPatch(attachFinalizer), metav1.PatchOptions{})
	return ignoreNotFound(err)
}

func (a *Attacher) publish(ctx context.Context, va *storagev1.VolumeAttachment) (metadata map[string]string, err error) {
	if a.driver != nil {
		return a.publishByDriver(ctx, va)
	}
	return nil, a.set(ctx, va, true, "AttachQueued")
}

func (a *Attacher) unpublish(ctx context.Context, va *storagev1.VolumeAttachment) error {
	if a.driver != nil {
		return a.unpublishByDriver(ctx, va)
	}
	// Ignore a 404 only if the instance is gone. A stale list that names a deleted disk gets a 404 too.
	if err := a.set(ctx, va, false, "DetachQueued"); err != nil && (!azure.IsNotFound(err) || !a.instanceGone(ctx, va)) {
		return err
	}
	return nil
}

func (a *Attacher) instanceGone(ctx context.Context, va *storagev1.VolumeAttachment) bool {
	instance, err := azure.ParseInstance(va.Annotations[instanceAnnotation])
	if err == nil {
		_, err = a.provider.azure.ReadInstance(ctx, instance)
	}
	return azure.IsNotFound(err)
}

// adopt adds the finalizer and the annotations, in the cluster and in va.
func (a *Attacher) adopt(ctx context.Context, va *storagev1.VolumeAttachment) error {
	node, err := a.kube.CoreV1().Nodes().Get(ctx, va.Spec.NodeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if va.Spec.Source.PersistentVolumeName == nil {
		return errors.New("inline volumes are not simulated")
	}
	volume, err := a.kube.CoreV1().PersistentVolumes().Get(ctx, *va.Spec.Source.PersistentVolumeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&va.ObjectMeta, instanceAnnotation, node.Spec.ProviderID)
	metav1.SetMetaDataAnnotation(&va.ObjectMeta, diskAnnotation, diskID(volume))
	va.Finalizers = append(va.Finalizers, attachFinalizer)
	_, err = a.kube.StorageV1().VolumeAttachments().Update(ctx, va, metav1.UpdateOptions{})
	return err
}

func (a *Attacher) set(ctx context.Context, va *storagev1.VolumeAttachment, attached bool, queuedReason string) error {
	instance, err := azure.ParseInstance(va.Annotations[instanceAnnotation])
	if err != nil {
		return err
	}
	disk := va.Annotations[diskAnnotation]
	return a.provider.set(ctx, instance, disk, attached, func() {
		a.events.Eventf(va, corev1.EventTypeNormal, queuedReason, "%s waits for another update of %s", path.Base(disk), va.Spec.NodeName)
	})
}

// removeFinalizerPatch is the strategic merge patch that removes one finalizer.
func removeFinalizerPatch(finalizer string) []byte {
	return fmt.Appendf(nil, `{"metadata":{"$deleteFromPrimitiveList/finalizers":[%q]}}`, finalizer)
}
