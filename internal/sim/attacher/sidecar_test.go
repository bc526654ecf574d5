package attacher

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/relapse/relapse/internal/kube/poll"
)

// recordingDriver fails the first call of each kind.
type recordingDriver struct {
	csi.UnimplementedControllerServer
	mu    sync.Mutex
	calls []string
}

func (d *recordingDriver) record(call string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	again := slices.Contains(d.calls, call)
	if d.calls = append(d.calls, call); !again {
		return errors.New("throttled")
	}
	return nil
}

func (d *recordingDriver) ControllerPublishVolume(_ context.Context, r *csi.ControllerPublishVolumeRequest) (*csi.ControllerPublishVolumeResponse, error) {
	return &csi.ControllerPublishVolumeResponse{PublishContext: map[string]string{"LUN": "3"}},
		d.record(fmt.Sprint("publish ", r.VolumeId, " ", r.NodeId, " ", r.VolumeCapability.AccessMode.Mode, " ", r.VolumeContext))
}

func (d *recordingDriver) ControllerUnpublishVolume(_ context.Context, r *csi.ControllerUnpublishVolumeRequest) (*csi.ControllerUnpublishVolumeResponse, error) {
	return &csi.ControllerUnpublishVolumeResponse{}, d.record(fmt.Sprint("unpublish ", r.VolumeId, " ", r.NodeId))
}

func TestTheSidecarPassesVolumeAttachmentsOn(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "csi") // a socket's path must be short
	check(err)
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "csi.sock")
	listener, err := net.Listen("unix", socket)
	check(err)
	driver, server := &recordingDriver{}, grpc.NewServer()
	csi.RegisterControllerServer(server, driver)
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	defer server.Stop()

	client := fake.NewSimpleClientset(
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "control-plane"}},
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker", Labels: map[string]string{topologyKey: "uksouth-2"}}, Spec: corev1.NodeSpec{ProviderID: "azure:///worker"}},
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{
			CSI: &corev1.CSIPersistentVolumeSource{Driver: driverName, VolumeHandle: "/disk", VolumeAttributes: map[string]string{"skuName": "Premium_LRS"}},
		}}},
		&storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "va"}, Spec: storagev1.VolumeAttachmentSpec{
			Attacher: driverName, NodeName: "worker", Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("data")},
		}},
	)
	ctx, attachments := t.Context(), client.StorageV1().VolumeAttachments()
	sidecar, err := StartSidecar(ctx, client, socket)
	check(err)
	defer sidecar.Stop()
	var va *storagev1.VolumeAttachment
	await := func(what string, is func() bool) {
		t.Helper()
		check(poll.Until(ctx, 10*time.Millisecond, time.Minute, func(ctx context.Context) (err error) {
			if va, err = attachments.Get(ctx, "va", metav1.GetOptions{}); err == nil && !is() {
				err = errors.New("never saw " + what)
			}
			return err
		}))
	}

	await("the disk attached at its LUN", func() bool { return va.Status.Attached && va.Status.AttachmentMetadata["LUN"] == "3" })
	await("the node's CSINode", func() bool {
		_, err := client.StorageV1().CSINodes().Get(ctx, "worker", metav1.GetOptions{})
		return err == nil
	})
	if registered, _ := client.StorageV1().CSINodes().List(ctx, metav1.ListOptions{}); len(registered.Items) != 1 || registered.Items[0].Name != "worker" {
		t.Errorf("the CSINodes are %v", registered.Items)
	}
	// The fake has no finalizers of its own, and loses a change that comes before its watch.
	await("the finalizer go", func() bool {
		if len(va.Finalizers) == 0 {
			return true
		}
		va.DeletionTimestamp = new(metav1.Now())
		_, _ = attachments.Update(ctx, va, metav1.UpdateOptions{})
		return false
	})
	driver.mu.Lock()
	defer driver.mu.Unlock()
	want := []string{"publish /disk worker SINGLE_NODE_WRITER map[skuName:Premium_LRS]", "unpublish /disk worker"}
	if len(driver.calls) < 4 || !slices.Equal(slices.Compact(slices.Clone(driver.calls)), want) {
		t.Errorf("the calls were %q", driver.calls)
	}
}
