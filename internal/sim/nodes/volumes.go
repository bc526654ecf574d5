package nodes

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// attachable names the pod's volumes that must be attached before it
// starts, as the attach/detach controller names them.
func (c *Cluster) attachable(ctx context.Context, pod *corev1.Pod) ([]corev1.UniqueVolumeName, error) {
	var names []corev1.UniqueVolumeName
	for _, volume := range pod.Spec.Volumes {
		var claimName string
		switch {
		case volume.PersistentVolumeClaim != nil:
			claimName = volume.PersistentVolumeClaim.ClaimName
		case volume.Ephemeral != nil:
			claimName = pod.Name + "-" + volume.Name
		default:
			names = append(names, c.inTree(volume.AzureDisk)...)
			continue
		}
		claim, err := c.api.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, claimName, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		if claim.Status.Phase != corev1.ClaimBound {
			return nil, fmt.Errorf("claim %s is not bound", claimName)
		}
		pv, err := c.api.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		csi := pv.Spec.CSI
		if csi == nil {
			names = append(names, c.inTree(pv.Spec.AzureDisk)...)
			continue
		}
		driver, err := c.api.StorageV1().CSIDrivers().Get(ctx, csi.Driver, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if err != nil || driver.Spec.AttachRequired == nil || *driver.Spec.AttachRequired {
			names = append(names, corev1.UniqueVolumeName("kubernetes.io/csi/"+csi.Driver+"^"+csi.VolumeHandle))
		}
	}
	return names, nil
}

func (c *Cluster) inTree(disk *corev1.AzureDiskVolumeSource) []corev1.UniqueVolumeName {
	if disk == nil || !c.options.InTreeDisks {
		return nil
	}
	return []corev1.UniqueVolumeName{corev1.UniqueVolumeName("kubernetes.io/azure-disk/" + disk.DataDiskURI)}
}

// attached reports whether the volumes are in both volumesAttached and volumesInUse.
// Only the latter keeps the controller from detaching them while the pod runs.
func (c *Cluster) attached(nodeName string, volumes []corev1.UniqueVolumeName) bool {
	node := cached[corev1.Node](c.nodeCache, nodeName)
	for _, name := range volumes {
		if node == nil || !slices.Contains(node.Status.VolumesInUse, name) ||
			!slices.ContainsFunc(node.Status.VolumesAttached, func(v corev1.AttachedVolume) bool { return v.Name == name }) {
			return false
		}
	}
	return true
}

func (c *Cluster) volumesInUse(node string) []corev1.UniqueVolumeName {
	pods := c.podsOf(node)
	c.mu.Lock()
	defer c.mu.Unlock()
	var names []corev1.UniqueVolumeName
	for _, pod := range pods {
		if box := c.sandbox[pod.UID]; box != nil && !ended(pod) {
			names = append(names, box.volumes...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
