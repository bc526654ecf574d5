package inventory

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

func (r reader) node(v document.Value, _, _ string) {
	meta, spec, status := v.Get("metadata"), v.Get("spec"), v.Get("status")
	n := hazards.Node{
		Source: r.at(first(meta.Get("name"), v)), Name: meta.Get("name").Text(), Labels: meta.Get("labels").TextMap(),
		ProviderID: spec.Get("providerID").Text(), KubeletVersion: status.Get("nodeInfo", "kubeletVersion").Text(),
		Unschedulable: spec.Get("unschedulable").Bool(), Deleting: meta.Get("deletionTimestamp").IsSet(),
		VolumesInUse: status.Get("volumesInUse").Texts(), Taints: taints(spec.Get("taints")), PoolHash: meta.Get("annotations", hazards.KarpenterHash).Text(),
		// Every real Node has all three, so one that is missing was trimmed from the input.
		LabelsPartial: meta.Get("labels").Kind() != document.Object,
		TaintsPartial: !spec.Exists(), StatusUnknown: !status.Exists(),
	}
	if n.Name == "" {
		return
	}
	for volume := range status.Get("volumesAttached").Items() {
		n.VolumesAttached = append(n.VolumesAttached, volume.Get("name").Text())
	}
	for condition := range status.Get("conditions").Items() {
		n.CiliumWasUp = n.CiliumWasUp || condition.Get("reason").Text() == hazards.CiliumIsUp
		if condition.Get("type").Text() == string(corev1.NodeReady) && condition.Get("status").Bool() {
			n.ReadySince, n.Heartbeat = condition.Get("lastTransitionTime").Time(), condition.Get("lastHeartbeatTime").Time()
		}
	}
	r.Nodes = append(r.Nodes, n)
}

func (r reader) pod(v document.Value, apiVersion, kind string) {
	if isInstallHook(v) {
		r.workload(v, apiVersion, kind)
	}
	meta, spec, phase := v.Get("metadata"), v.Get("spec"), corev1.PodPhase(v.Get("status", "phase").Text())
	namespace := cmp.Or(meta.Get("namespace").Text(), "default") + "/"
	p := hazards.Pod{
		Name: namespace + meta.Get("name").Text(), Node: spec.Get("nodeName").Text(),
		Finished: phase == corev1.PodSucceeded || phase == corev1.PodFailed, Running: phase == corev1.PodRunning,
		HostNetwork: spec.Get("hostNetwork").Bool(), CiliumAgent: meta.Get("labels", "k8s-app").Text() == "cilium",
	}
	for condition := range v.Get("status", "conditions").Items() {
		p.Ready = p.Ready || condition.Get("type").Text() == "Ready" && condition.Get("status").Bool()
	}
	for volume := range spec.Get("volumes").Items() {
		switch {
		case volume.Get("persistentVolumeClaim").IsSet():
			p.Claims = append(p.Claims, namespace+volume.Get("persistentVolumeClaim", "claimName").Text())
		case volume.Get("ephemeral").IsSet():
			p.Claims = append(p.Claims, p.Name+"-"+volume.Get("name").Text())
		case volume.Get("azureDisk").IsSet():
			p.DiskIDs = append(p.DiskIDs, diskOf(volume))
		}
	}
	r.Pods = append(r.Pods, p)
}

func diskOf(source document.Value) string {
	if source.Get("csi", "driver").Text() == hazards.DiskDriver {
		return source.Get("csi", "volumeHandle").Text()
	}
	return source.Get("azureDisk", "diskURI").Text()
}

func (r reader) volume(v document.Value, _, _ string) {
	spec := v.Get("spec")
	volume := hazards.Volume{
		Name: v.Get("metadata", "name").Text(), DiskID: diskOf(spec),
		InTree: spec.Get("azureDisk").IsSet() && !v.Get("metadata", "annotations", hazards.MigratedTo).IsSet(),
		Shared: slices.Contains(spec.Get("accessModes").Texts(), string(corev1.ReadWriteMany)) ||
			hazards.SharesDisk(spec.Get("csi", "volumeAttributes").TextMap()),
	}
	if claim := spec.Get("claimRef"); claim.IsSet() {
		volume.Claim = claim.Get("namespace").Text() + "/" + claim.Get("name").Text()
	}
	r.Volumes = append(r.Volumes, volume)
}

func (r reader) attachment(v document.Value, _, _ string) {
	meta, spec, status := v.Get("metadata"), v.Get("spec"), v.Get("status")
	a := hazards.Attachment{
		Source: r.at(first(meta.Get("name"), v)), Name: meta.Get("name").Text(), Attacher: spec.Get("attacher").Text(), Node: spec.Get("nodeName").Text(),
		Volume: spec.Get("source", "persistentVolumeName").Text(), DiskID: diskOf(spec.Get("source", "inlineVolumeSpec")),
		Attached: status.Get("attached").Bool(), Deleting: meta.Get("deletionTimestamp").IsSet(),
		Created: meta.Get("creationTimestamp").Time(), Deleted: meta.Get("deletionTimestamp").Time(),
	}
	// With its status cut out, an old attachment would look like one that never attached.
	if !status.IsSet() {
		a.Created = time.Time{}
	}
	failure := status.Get("attachError")
	if a.Deleting = a.Deleting || status.Get("detachError").IsSet(); a.Deleting {
		failure = status.Get("detachError")
	}
	if failure.IsSet() {
		a.Error, a.ErrorTime = cmp.Or(failure.Get("message").Text(), "no message"), failure.Get("time").Time()
	}
	r.Attachments = append(r.Attachments, a)
}

func (r reader) namespace(v document.Value, _, _ string) {
	if r.Namespaces == nil {
		r.Namespaces = map[string]map[string]string{}
	}
	r.Namespaces[v.Get("metadata", "name").Text()] = v.Get("metadata", "labels").TextMap()
}
