package attacher

import (
	"context"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

const (
	provisionFinalizer = "external-provisioner.volume.kubernetes.io/finalizer"
	provisionedBy      = "pv.kubernetes.io/provisioned-by"
	gibibyte           = 1 << 30
)

func (a *Attacher) syncClaim(ctx context.Context, name cache.ObjectName) error {
	claim, err := a.kube.CoreV1().PersistentVolumeClaims(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return ignoreNotFound(err)
	}
	if class := claim.Spec.StorageClassName; class == nil || *class != StorageClass || claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil {
		return nil
	}
	return a.report(claim, "ProvisioningFailed", a.provision(ctx, claim))
}

func (a *Attacher) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	name := "pvc-" + string(claim.UID)
	if _, err := a.kube.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	size := *claim.Spec.Resources.Requests.Storage()
	disk, err := a.azure.CreateDisk(ctx, name, int32((size.Value()+gibibyte-1)/gibibyte), map[string]*string{
		"kubernetes.io-created-for-pv-name":       &name,
		"kubernetes.io-created-for-pvc-name":      &claim.Name,
		"kubernetes.io-created-for-pvc-namespace": &claim.Namespace,
	})
	if err != nil {
		return err
	}
	_, err = a.kube.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name: name,
			// The real driver copies no labels. They let a scenario select a volume whose name it cannot know.
			Labels:      claim.Labels,
			Annotations: map[string]string{provisionedBy: driverName},
			Finalizers:  []string{provisionFinalizer},
		},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:              StorageClass,
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: size},
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			ClaimRef:                      &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource:        a.source(name, disk),
		},
	}, metav1.CreateOptions{})
	return err
}

func (a *Attacher) source(name, disk string) corev1.PersistentVolumeSource {
	if a.inTree {
		return corev1.PersistentVolumeSource{AzureDisk: &corev1.AzureDiskVolumeSource{DiskName: name, DataDiskURI: disk, Kind: new(corev1.AzureManagedDisk)}}
	}
	return corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driverName, VolumeHandle: disk}}
}

// syncVolume deletes a released volume only after deleting its disk, which ARM refuses
// while the disk is attached.
func (a *Attacher) syncVolume(ctx context.Context, name cache.ObjectName) error {
	volumes := a.kube.CoreV1().PersistentVolumes()
	volume, err := volumes.Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return ignoreNotFound(err)
	}
	if volume.Status.Phase != corev1.VolumeReleased || !slices.Contains(volume.Finalizers, provisionFinalizer) {
		return nil
	}
	if volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
		if _, err := a.azure.Do(ctx, http.MethodDelete, diskID(volume), nil); err != nil {
			return a.report(volume, "VolumeFailedDelete", err)
		}
		if err := volumes.Delete(ctx, volume.Name, metav1.DeleteOptions{}); err != nil {
			return ignoreNotFound(err)
		}
	}
	_, err = volumes.Patch(ctx, volume.Name, types.StrategicMergePatchType, removeFinalizerPatch(provisionFinalizer), metav1.PatchOptions{})
	return ignoreNotFound(err)
}

const driverName = "disk.csi.azure.com"

// diskID returns the Azure disk behind a volume, or "".
func diskID(volume *corev1.PersistentVolume) string {
	switch source := volume.Spec.PersistentVolumeSource; {
	case source.CSI != nil && source.CSI.Driver == driverName:
		return source.CSI.VolumeHandle
	case source.AzureDisk != nil:
		return source.AzureDisk.DataDiskURI
	}
	return ""
}
