package nodes

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
)

func (l *lab) testWorkloads(t *testing.T) {
	ctx := t.Context()
	l.boot(t, "busy")
	labels := map[string]string{"app": "agent"}
	spec := podOn("busy")
	spec.InitContainers = []corev1.Container{{Name: "init", Image: "pause"}, {Name: "sidecar", Image: "pause", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
	daemons := l.api.AppsV1().DaemonSets("default")
	_, err := daemons.Create(ctx, &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "agent"}, Spec: appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
	}}, metav1.CreateOptions{})
	must(t, err)
	spec.RestartPolicy = corev1.RestartPolicyOnFailure
	jobs := l.api.BatchV1().Jobs("default")
	_, err = jobs.Create(ctx, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "once"}, Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: spec}}}, metav1.CreateOptions{})
	must(t, err)

	await(t, "the DaemonSet available", func() bool {
		set, _ := daemons.Get(ctx, "agent", metav1.GetOptions{})
		return set.Status.NumberAvailable == 1
	})
	await(t, "the Job complete", func() bool {
		job, _ := jobs.Get(ctx, "once", metav1.GetOptions{})
		return job.Status.CompletionTime != nil
	})

	pods := l.api.CoreV1().Pods("default")
	l.run(t, "doomed", podOn("busy"), nil)
	l.awaitPod(t, "doomed", "Ready")
	_, err = pods.Patch(ctx, "doomed", types.MergePatchType, []byte(`{"metadata":{"finalizers":["example.com/hold"]}}`), metav1.PatchOptions{})
	must(t, err)
	must(t, pods.Delete(ctx, "doomed", metav1.DeleteOptions{}))
	l.awaitPod(t, "doomed", "Failed")
	_, err = pods.Patch(ctx, "doomed", types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	must(t, err)
	await(t, "the pod gone", func() bool { return l.pod(t, "doomed").UID == "" })
}

func (l *lab) testAnnotations(t *testing.T) {
	l.boot(t, "scripted")
	for _, c := range []struct {
		name, key, value string
		restart          corev1.RestartPolicy
		want             string
	}{
		{"slow", startDelayAnnotation, "1h", "", "ContainerCreating"},
		{"brief", startDelayAnnotation, "100ms", "", "Ready"},
		{"warming", readyDelayAnnotation, "1h", "", "Running"},
		{"forbidden", rejectAnnotation, "SysctlForbidden", "", "SysctlForbidden"},
		{"crashing", exitCodeAnnotation, "1", corev1.RestartPolicyAlways, "CrashLoopBackOff"},
		{"failing", exitCodeAnnotation, "1", corev1.RestartPolicyNever, "Failed"},
		{"finishing", runForAnnotation, "100ms", corev1.RestartPolicyNever, "Succeeded"},
		{"misspelt", runForAnnotation, "soon", "", "InvalidAnnotation"},
	} {
		spec := podOn("scripted")
		spec.RestartPolicy = c.restart
		l.run(t, c.name, spec, map[string]string{c.key: c.value})
		l.awaitPod(t, c.name, c.want)
	}
	_, err := l.api.CoreV1().Pods("default").Patch(t.Context(), "slow", types.MergePatchType, []byte(`{"metadata":{"annotations":null}}`), metav1.PatchOptions{})
	must(t, err)
	l.awaitPod(t, "slow", "Ready")
}

func (l *lab) testVolumes(t *testing.T) {
	const unique = "kubernetes.io/csi/disk.example.com^disk-1"
	ctx := t.Context()
	l.boot(t, "stateful")
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	_, err := l.api.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeSpec{
		Capacity: size, AccessModes: modes, ClaimRef: &corev1.ObjectReference{Namespace: "default", Name: "data"},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disk.example.com", VolumeHandle: "disk-1"}},
	}}, metav1.CreateOptions{})
	must(t, err)
	await(t, "the volume known to its controller", func() bool {
		pv, _ := l.api.CoreV1().PersistentVolumes().Get(ctx, "data", metav1.GetOptions{})
		return pv.Status.Phase == corev1.VolumeAvailable
	})
	_, err = l.api.CoreV1().PersistentVolumeClaims("default").Create(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
		VolumeName: "data", AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size},
	}}, metav1.CreateOptions{})
	must(t, err)
	// The volume controller may have met the claim too early, and left alone it tries again only after 15 s.
	await(t, "the claim bound", func() bool {
		nudge := fmt.Appendf(nil, `{"metadata":{"annotations":{"nudged":%q}}}`, time.Now())
		claim, _ := l.api.CoreV1().PersistentVolumeClaims("default").Patch(ctx, "data", types.MergePatchType, nudge, metav1.PatchOptions{})
		return claim.Status.Phase == corev1.ClaimBound
	})
	spec := podOn("stateful")
	spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	l.run(t, "database", spec, nil)

	attachments := l.api.StorageV1().VolumeAttachments()
	var asked []storagev1.VolumeAttachment
	list := func() int {
		all, err := attachments.List(ctx, metav1.ListOptions{})
		must(t, err)
		asked = slices.DeleteFunc(all.Items, func(va storagev1.VolumeAttachment) bool { return va.Spec.NodeName != "stateful" })
		return len(asked)
	}
	await(t, "the controller ask for the volume, and the kubelet claim it", func() bool {
		return list() == 1 && slices.Contains(l.node(t, "stateful").Status.VolumesInUse, unique)
	})
	l.awaitPod(t, "database", "ContainerCreating")

	_, err = attachments.Patch(ctx, asked[0].Name, types.MergePatchType, []byte(`{"status":{"attached":true}}`), metav1.PatchOptions{}, "status")
	must(t, err)
	l.awaitPod(t, "database", "Ready")

	must(t, l.api.CoreV1().Pods("default").Delete(ctx, "database", metav1.DeleteOptions{}))
	await(t, "the volume released and detached", func() bool { return len(l.node(t, "stateful").Status.VolumesInUse) == 0 && list() == 0 })
}

func (l *lab) testInTreeDisk(t *testing.T) {
	const disk = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/disks/d"
	const unique = "kubernetes.io/azure-disk/" + disk
	l.boot(t, "in-tree")
	spec := podOn("in-tree")
	spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		AzureDisk: &corev1.AzureDiskVolumeSource{DiskName: "d", DataDiskURI: disk, Kind: new(corev1.AzureManagedDisk)},
	}}}
	l.run(t, "legacy", spec, nil)
	await(t, "the kubelet claim the disk", func() bool { return slices.Contains(l.node(t, "in-tree").Status.VolumesInUse, unique) })
	l.awaitPod(t, "legacy", "ContainerCreating")
	// The test plays the old attach/detach controller, and today's may overwrite what it says.
	await(t, "the pod start once the disk is attached", func() bool {
		_, err := l.api.CoreV1().Nodes().PatchStatus(t.Context(), "in-tree", []byte(`{"status":{"volumesAttached":[{"name":"`+unique+`","devicePath":"0"}]}}`))
		return err == nil && shows(l.pod(t, "legacy")) == "Ready"
	})
}

// A worker sleeps for as long as at says, so a state must last exactly that long.
func TestScriptSaysWhenItsStateEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		length := func(name string) time.Duration { return time.Duration(rapid.IntRange(0, 6).Draw(t, name)) }
		s := script{
			startDelay: length("start"), readyDelay: length("ready"), runFor: length("run"),
			exits: rapid.Bool().Draw(t, "exits"), restarts: rapid.Bool().Draw(t, "restarts"),
		}
		age := length("age") + length("more")
		now, lasts := s.at(age)
		for later := time.Duration(0); later < 20 && (lasts == 0 || later <= lasts); later++ {
			then, _ := s.at(age + later)
			if due := lasts > 0 && later == lasts; (then != now) != due || then.stage < now.stage {
				t.Fatalf("%v lasts %d, yet %d later it is %v", now, lasts, later, then)
			}
		}
	})
}
