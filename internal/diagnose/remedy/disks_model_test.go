package remedy

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/testenv/azuretest"
)

// stage is how far a volume has come on its way onto a node and off it again.
type stage int

const (
	idle      stage = iota // no pod, though the disk may have leaked
	placed                 // the pod is bound
	requested              // it has a VolumeAttachment and is in volumesInUse
	midAttach              // ARM holds the disk, and Kubernetes is yet to hear
	mounted                // it is in volumesAttached
	podGone                // the kubelet is yet to unmount
	detaching              // only the VolumeAttachment is left
	midDetach              // ARM has let go, unless the disk leaked
)

type modelVolume struct {
	name  string
	stage stage
	node  int
}

// diskWorld is a cluster that moves only between the remedy's calls, so that a
// seed fixes the interleaving. ARM is the emulator.
type diskWorld struct {
	*testing.T
	cloud    *azuretest.Cloud
	random   *rand.Rand
	volumes  []*modelVolume
	cordoned []bool
	// between runs before each of the remedy's calls, which it is told of as "VERB what".
	between func(call string)
}

// newDiskWorld has two nodes. The first holds a disk named unmanaged, which has no volume.
func newDiskWorld(t *testing.T, seed uint64, volumes ...string) *diskWorld {
	w := &diskWorld{T: t, cloud: azuretest.Start(t, 2), random: rand.New(rand.NewPCG(seed, 0)), cordoned: make([]bool, 2), between: func(string) {}}
	for _, name := range volumes {
		w.volumes = append(w.volumes, &modelVolume{name: name})
	}
	for _, name := range append(volumes, "unmanaged") {
		_, err := w.cloud.CreateDisk(t.Context(), name, 1, nil)
		w.must(err)
	}
	w.must(w.setDisk(0, "unmanaged", true))
	return w
}

func (w *diskWorld) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *diskWorld) instance(node int) *armcompute.VirtualMachineScaleSetVM {
	vm, err := w.cloud.ReadInstance(w.Context(), w.cloud.Instances[node])
	w.must(err)
	return vm
}

func (w *diskWorld) held(node int) []string {
	return hazards.Each(azure.DataDisks(w.instance(node)), func(d **armcompute.DataDisk) string { return path.Base(azure.DiskID(*d)) })
}

// setDisk is a sound driver. As the real one, it writes nothing for a disk that is there already.
func (w *diskWorld) setDisk(node int, name string, attached bool) error {
	vm, id := w.instance(node), w.cloud.DiskPath(name)
	disks := slices.DeleteFunc(slices.Clone(azure.DataDisks(vm)), func(d *armcompute.DataDisk) bool { return azure.DiskID(d) == id })
	if attached {
		disks = append(disks, azure.DataDisk(id, disks))
	}
	if len(disks) == len(azure.DataDisks(vm)) {
		return nil
	}
	wait, err := w.cloud.BeginSetDisks(w.Context(), w.cloud.Instances[node], disks, *vm.Etag)
	if err != nil {
		return err
	}
	return wait(w.Context())
}

// advance takes a volume one stage on, unless a cordon or ARM is in the way.
func (w *diskWorld) advance(v *modelVolume) {
	switch v.stage {
	case idle:
		if v.node = w.random.IntN(2); w.cordoned[v.node] {
			return
		}
	case requested:
		if w.setDisk(v.node, v.name, true) != nil {
			if w.random.IntN(3) == 0 {
				v.stage = idle // someone deletes the stuck pod
			}
			return
		}
	case detaching:
		if leaks := w.random.IntN(2) == 0; !leaks && w.setDisk(v.node, v.name, false) != nil {
			return
		}
	}
	v.stage = (v.stage + 1) % (midDetach + 1)
}

// remedy returns the remedy, with clients that call between.
func (w *diskWorld) remedy() Disks {
	client := fake.NewSimpleClientset()
	client.PrependReactor("*", "*", func(action k8stesting.Action) (bool, runtime.Object, error) {
		w.between(action.GetVerb() + " " + action.GetResource().Resource)
		if action.GetResource().Resource == "csinodes" {
			return false, nil, nil // there is none
		}
		return true, w.serve(action), nil
	})
	return Disks{Kube: &kube.Client{Typed: client}, Azure: w.cloud.With(w), Pause: 1, Logf: w.Logf}
}

// Do implements policy.Policy. How often an operation is polled depends on the clock, so polls are left out.
func (w *diskWorld) Do(req *policy.Request) (*http.Response, error) {
	if where := req.Raw().URL.Path; hazards.Segment(where, "resourceGroups") != "" {
		w.between(req.Raw().Method + " " + path.Base(path.Dir(where)))
	}
	return req.Next()
}

func (w *diskWorld) serve(action k8stesting.Action) runtime.Object {
	nodes := &corev1.NodeList{Items: make([]corev1.Node, 2)}
	for i, name := range w.cloud.Nodes {
		nodes.Items[i].Name = name
		nodes.Items[i].Spec = corev1.NodeSpec{ProviderID: "azure://" + w.cloud.Instances[i].Path(), Unschedulable: w.cordoned[i]}
	}
	pods, volumes, attachments := &corev1.PodList{}, &corev1.PersistentVolumeList{}, &storagev1.VolumeAttachmentList{}
	for _, v := range w.volumes {
		meta, node, id := metav1.ObjectMeta{Namespace: "app", Name: v.name}, &nodes.Items[v.node], w.cloud.DiskPath(v.name)
		unique := corev1.UniqueVolumeName(fmt.Sprintf("kubernetes.io/csi/%s^%s", hazards.DiskDriver, id))
		volumes.Items = append(volumes.Items, corev1.PersistentVolume{ObjectMeta: meta, Spec: corev1.PersistentVolumeSpec{
			ClaimRef:               &corev1.ObjectReference{Namespace: "app", Name: v.name},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: hazards.DiskDriver, VolumeHandle: id}},
		}})
		if placed <= v.stage && v.stage <= mounted {
			claim := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: v.name}}
			pods.Items = append(pods.Items, corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: node.Name, Volumes: []corev1.Volume{{VolumeSource: claim}}}})
		}
		if requested <= v.stage {
			attachments.Items = append(attachments.Items, storagev1.VolumeAttachment{ObjectMeta: meta, Spec: storagev1.VolumeAttachmentSpec{
				Attacher: hazards.DiskDriver, NodeName: node.Name, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &v.name},
			}})
		}
		if requested <= v.stage && v.stage <= podGone {
			node.Status.VolumesInUse = append(node.Status.VolumesInUse, unique)
		}
		if mounted <= v.stage && v.stage <= podGone {
			node.Status.VolumesAttached = append(node.Status.VolumesAttached, corev1.AttachedVolume{Name: unique})
		}
	}
	if named, ok := action.(interface{ GetName() string }); ok {
		i := slices.Index(w.cloud.Nodes, named.GetName())
		if patch, ok := action.(k8stesting.PatchAction); ok {
			w.cordoned[i] = string(patch.GetPatch()) == `{"spec":{"unschedulable":true}}`
		}
		return &nodes.Items[i]
	}
	return map[string]runtime.Object{"nodes": nodes, "pods": pods, "persistentvolumes": volumes, "volumeattachments": attachments}[action.GetResource().Resource]
}

func cure(ctx context.Context, r Disks) ([]string, error) {
	plan, err := r.Plan(ctx)
	if err != nil {
		return nil, err
	}
	detached, err := r.Apply(ctx, plan)
	return hazards.Each(detached, func(d *Detached) string { return d.Disk }), err
}
