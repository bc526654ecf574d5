package remedy

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"

	"github.com/relapse/relapse/internal/diagnose/hazards"
)

// csiDriver serves the VolumeAttachments that the remedy makes on a diskWorld's first node.
type csiDriver struct {
	*diskWorld
	Disks
	// down answers nothing. unaware refuses to confirm an attach, and forbidden is the API server's refusal.
	down, unaware, forbidden bool
	attachment               *storagev1.VolumeAttachment
	// made runs once a VolumeAttachment is made.
	made     func()
	detaches int
}

// withDriver has the disk of volume a on a node that the driver serves, and no other disk.
func withDriver(t *testing.T) *csiDriver {
	d := &csiDriver{diskWorld: leaked(t), made: func() {}}
	d.must(d.setDisk(0, "unmanaged", false))
	d.Disks = d.remedy()
	d.leastWait = 50 * time.Millisecond
	client := d.Kube.Typed.(*fake.Clientset)
	client.PrependReactor("get", "csinodes", func(k8stesting.Action) (bool, runtime.Object, error) {
		return true, &storagev1.CSINode{Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: hazards.DiskDriver}}}}, nil
	})
	client.PrependReactor("*", "volumeattachments", func(action k8stesting.Action) (bool, runtime.Object, error) {
		object, err := d.serveAttachments(action)
		return true, object, err
	})
	return d
}

func (d *csiDriver) serveAttachments(action k8stesting.Action) (runtime.Object, error) {
	resource := action.GetResource().GroupResource()
	switch verb := action.GetVerb(); {
	case verb == "list":
		list := d.serve(action).(*storagev1.VolumeAttachmentList)
		if d.attachment != nil {
			list.Items = append(list.Items, *d.attachment)
		}
		return list, nil
	case verb == "create" && d.forbidden:
		return nil, apierrors.NewForbidden(resource, "", errors.New("no role"))
	case verb == "create" && d.attachment != nil:
		return nil, apierrors.NewAlreadyExists(resource, d.attachment.Name)
	case verb == "create":
		d.attachment = action.(k8stesting.CreateAction).GetObject().(*storagev1.VolumeAttachment)
		if d.attachment.Status.Attached = !d.down && !d.unaware; d.unaware {
			d.attachment.Status.AttachError = &storagev1.VolumeError{Message: "it is attached to this node already"}
		}
		d.made()
	case d.attachment == nil:
		return nil, apierrors.NewNotFound(resource, "")
	case verb == "delete":
		if !d.down {
			d.detaches++
			d.must(d.setDisk(0, *d.attachment.Spec.Source.PersistentVolumeName, false))
		}
		d.attachment = nil
		return nil, nil
	}
	return d.attachment, nil
}

func (d *csiDriver) repair(ctx context.Context) ([]Detached, error) {
	plan, err := d.Plan(d.Context())
	d.must(err)
	return d.Apply(ctx, plan)
}

func (d *csiDriver) want(want string) {
	d.Helper()
	detached, err := d.repair(d.Context())
	d.must(err)
	got := fmt.Sprintf("may return %v, the driver detached %d, holds %v, VolumeAttachment left %t, cordons %v",
		hazards.Each(detached, func(d *Detached) bool { return d.MayReturn }), d.detaches, d.held(0), d.attachment != nil, d.cordoned)
	if want += ", cordons [false false]"; got != want {
		d.Errorf("got  %s\nwant %s", got, want)
	}
}

const (
	byTheDriver = "may return [false], the driver detached 1, holds [], VolumeAttachment left false"
	throughARM  = "may return [true], the driver detached 0, holds [], VolumeAttachment left false"
)

func TestDisksAreDetachedByTheDriver(t *testing.T) {
	d := withDriver(t)
	d.made = func() {
		// Kubernetes names it so, and would otherwise make a second one for a pod.
		if want := fmt.Sprintf("csi-%x", sha256.Sum256([]byte(d.cloud.DiskPath("a")+"disk.csi.azure.com"+d.cloud.Nodes[0]))); d.attachment.Name != want {
			t.Errorf("the VolumeAttachment is named %s", d.attachment.Name)
		}
	}
	d.want(byTheDriver)
}

func TestDisksAreDetachedByADriverThatDidNotAttachThem(t *testing.T) {
	d := withDriver(t)
	d.unaware = true
	d.want(byTheDriver)
}

func TestDisksAreDetachedThroughARMIfTheDriverIsDown(t *testing.T) {
	d := withDriver(t)
	d.down = true
	d.want(throughARM)
}

func TestDisksAreDetachedThroughARMWithoutTheRightToAskTheDriver(t *testing.T) {
	d := withDriver(t)
	d.forbidden = true
	d.want(throughARM)
}

func TestDisksKeepTheDriverFromDroppingAnUnmanagedDisk(t *testing.T) {
	d := withDriver(t)
	d.must(d.setDisk(0, "unmanaged", true))
	d.want("may return [true], the driver detached 0, holds [unmanaged], VolumeAttachment left false")
}

func TestDisksKeepTheDriverFromTakingBackADiskThatIsMoving(t *testing.T) {
	d := withDriver(t)
	d.volumes[0].node, d.volumes[0].stage = 1, requested
	d.want(throughARM)
}

func TestTheDriverIsNotAskedBesideAnInTreeDisk(t *testing.T) {
	storage := hazards.Storage{Volumes: []hazards.Volume{{DiskID: "orphan"}, {DiskID: "old", InTree: true}}}
	judged := make([]hazards.AttachedDisk, 2)
	judged[0].Disk.ID, judged[1].Disk.ID, judged[1].Verdict = "orphan", "old", hazards.Accounted
	if repairs := []DiskRepair{{diskID: "orphan"}}; driverCanDetach(storage, judged, repairs) || !driverCanDetach(storage, judged[:1], repairs) {
		t.Error("the driver must be asked only where the in-tree disk is absent")
	}
}

func TestDisksLeaveTheirVolumeAttachmentToAPodThatHasCome(t *testing.T) {
	d := withDriver(t)
	d.made = func() { d.volumes[0].stage = placed }
	d.want("may return [], the driver detached 0, holds [a], VolumeAttachment left true")
}

func TestDisksFinishWhatADeadRepairLeft(t *testing.T) {
	d := withDriver(t)
	d.attachment = &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: "left", Labels: map[string]string{createdByLabel: createdByRepair}},
		Spec:       storagev1.VolumeAttachmentSpec{Attacher: hazards.DiskDriver, NodeName: d.cloud.Nodes[0], Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("a")}},
		Status:     storagev1.VolumeAttachmentStatus{Attached: true},
	}
	d.want(byTheDriver)
}

func TestDisksDeleteTheirVolumeAttachmentAfterAnInterrupt(t *testing.T) {
	d := withDriver(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	d.down, d.made = true, interrupt
	if _, err := d.repair(ctx); !errors.Is(err, context.Canceled) || d.attachment != nil || d.cordoned[0] {
		t.Errorf("got %v, the VolumeAttachment %v and the cordons %v", err, d.attachment, d.cordoned)
	}
}

func TestDisksWatchForAReturn(t *testing.T) {
	back := func(d *csiDriver) { d.must(d.setDisk(0, "a", true)) }
	for name, c := range map[string]struct {
		// event follows the detach. always has it precede each look at a free disk.
		event  func(*csiDriver)
		always bool
		length time.Duration
		want   string
	}{
		"it stays away":   {event: func(*csiDriver) {}, length: 100 * time.Millisecond, want: "holds [], <nil>"},
		"it returns once": {event: back, length: 100 * time.Millisecond, want: "holds [], <nil>"},
		// These end the watch early, or else the test.
		"it returns for a pod": {event: func(d *csiDriver) { d.volumes[0].stage = mounted; back(d) }, length: time.Hour, want: "holds [a], <nil>"},
		"it moves":             {event: func(d *csiDriver) { d.must(d.setDisk(1, "a", true)) }, length: time.Hour, want: "holds [], <nil>"},
		"it is deleted": {event: func(d *csiDriver) {
			_, err := d.cloud.Do(d.Context(), http.MethodDelete, d.cloud.DiskPath("a"), nil)
			d.must(err)
		}, length: time.Hour, want: "holds [], <nil>"},
		"it keeps returning": {event: back, always: true, length: time.Hour, want: "something keeps attaching it"},
	} {
		t.Run(name, func(t *testing.T) {
			d := withDriver(t)
			d.forbidden = true
			detached, err := d.repair(t.Context())
			d.must(err)
			c.event(d)
			d.between = func(call string) {
				if c.always && call == "GET disks" && !slices.Contains(d.held(0), "a") {
					c.event(d)
				}
			}
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			err = d.Watch(ctx, detached, c.length)
			if got := fmt.Sprintf("holds %v, %v", d.held(0), err); !strings.HasSuffix(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
