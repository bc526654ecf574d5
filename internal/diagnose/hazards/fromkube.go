package hazards

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// Each converts the items of a Kubernetes list, as in Each(list.Items, FromNode).
func Each[From, To any](items []From, convert func(*From) To) []To {
	converted := make([]To, len(items))
	for i := range items {
		converted[i] = convert(&items[i])
	}
	return converted
}

// FromNode converts a Node.
func FromNode(n *corev1.Node) Node {
	node := Node{
		Name: n.Name, Labels: n.Labels, Taints: n.Spec.Taints, ProviderID: n.Spec.ProviderID,
		KubeletVersion: n.Status.NodeInfo.KubeletVersion, Unschedulable: n.Spec.Unschedulable,
		Deleting: n.DeletionTimestamp != nil, PoolHash: n.Annotations[KarpenterHash],
	}
	for _, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue {
			node.ReadySince, node.Heartbeat = c.LastTransitionTime.Time, c.LastHeartbeatTime.Time
		}
	}
	for _, name := range n.Status.VolumesInUse {
		node.VolumesInUse = append(node.VolumesInUse, string(name))
	}
	for _, v := range n.Status.VolumesAttached {
		node.VolumesAttached = append(node.VolumesAttached, string(v.Name))
	}
	node.CiliumWasUp = slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Reason == CiliumIsUp })
	return node
}

// FromVolume converts a PersistentVolume of any driver.
func FromVolume(pv *corev1.PersistentVolume) Volume {
	v := Volume{
		Name: pv.Name, DiskID: diskOf(&pv.Spec), Deleting: pv.DeletionTimestamp != nil,
		InTree: pv.Spec.AzureDisk != nil && pv.Annotations[MigratedTo] == "",
		Shared: slices.Contains(pv.Spec.AccessModes, corev1.ReadWriteMany),
	}
	if ref := pv.Spec.ClaimRef; ref != nil {
		v.Claim = ref.Namespace + "/" + ref.Name
	}
	if csi := pv.Spec.CSI; csi != nil {
		v.Shared = v.Shared || SharesDisk(csi.VolumeAttributes)
	}
	return v
}

// MigratedTo annotates an in-tree volume that a CSI driver has taken over.
const MigratedTo = "pv.kubernetes.io/migrated-to"

// SharesDisk reports whether a CSI volume's attributes ask for a shared disk.
func SharesDisk(attributes map[string]string) bool {
	for key, value := range attributes {
		if strings.EqualFold(key, "maxShares") && value != "1" {
			return true
		}
	}
	return false
}

func diskOf(spec *corev1.PersistentVolumeSpec) string {
	switch {
	case spec.CSI != nil && spec.CSI.Driver == DiskDriver:
		return spec.CSI.VolumeHandle
	case spec.AzureDisk != nil:
		return spec.AzureDisk.DataDiskURI
	}
	return ""
}

// FromAttachment converts a VolumeAttachment for JudgeDisks, which does not need its status.
func FromAttachment(va *storagev1.VolumeAttachment) Attachment {
	a := Attachment{Name: va.Name, Attacher: va.Spec.Attacher, Node: va.Spec.NodeName, Volume: deref(va.Spec.Source.PersistentVolumeName)}
	if inline := va.Spec.Source.InlineVolumeSpec; inline != nil {
		a.DiskID = diskOf(inline)
	}
	return a
}

// FromPod converts a Pod. One that is being deleted still counts as running.
func FromPod(p *corev1.Pod) Pod {
	pod := Pod{
		Name: p.Namespace + "/" + p.Name, Node: p.Spec.NodeName,
		Finished: p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed,
		Running:  p.Status.Phase == corev1.PodRunning, HostNetwork: p.Spec.HostNetwork, CiliumAgent: p.Labels["k8s-app"] == "cilium",
		Ready: slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}),
	}
	for _, v := range p.Spec.Volumes {
		switch {
		case v.PersistentVolumeClaim != nil:
			pod.Claims = append(pod.Claims, p.Namespace+"/"+v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil:
			pod.Claims = append(pod.Claims, pod.Name+"-"+v.Name)
		case v.AzureDisk != nil:
			pod.DiskIDs = append(pod.DiskIDs, v.AzureDisk.DataDiskURI)
		}
	}
	return pod
}
