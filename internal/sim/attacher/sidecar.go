package attacher

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// topologyKey is a label that every AKS node has from its start.
const topologyKey = "topology.disk.csi.azure.com/zone"

// StartSidecar does the work of external-attacher for the Azure Disk CSI driver
// that listens on socket, and registers each node as the driver's own pod there
// would. It runs until Stop, or until ctx ends.
func StartSidecar(ctx context.Context, kube kubernetes.Interface, socket string) (*Attacher, error) {
	// By default a restarted driver could go unnoticed for two minutes.
	reconnect := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 2, MaxDelay: time.Second}, MinConnectTimeout: time.Minute}
	connection, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithConnectParams(reconnect))
	if err != nil {
		return nil, err
	}
	a := &Attacher{kube: kube, driver: csi.NewControllerClient(connection)}
	err = a.run(ctx, map[cache.SharedIndexInformer]syncFunc{
		informer(kube, kube.StorageV1().VolumeAttachments(), &storagev1.VolumeAttachment{}): a.syncAttachment,
		informer(kube, kube.CoreV1().Nodes(), &corev1.Node{}):                               a.registerNode,
	})
	stop := a.cancel
	a.cancel = func() {
		stop()
		_ = connection.Close()
	}
	return a, err
}

// publishByDriver returns the disk's LUN among the metadata. The driver reads it back
// from the VolumeAttachments, so as never to give one out twice.
func (a *Attacher) publishByDriver(ctx context.Context, va *storagev1.VolumeAttachment) (metadata map[string]string, err error) {
	volume, err := a.kube.CoreV1().PersistentVolumes().Get(ctx, *va.Spec.Source.PersistentVolumeName, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if volume.DeletionTimestamp != nil { // external-attacher refuses these too
		return nil, fmt.Errorf("PersistentVolume %s is being deleted", volume.Name)
	}
	request := &csi.ControllerPublishVolumeRequest{VolumeId: diskID(volume), NodeId: va.Spec.NodeName, VolumeCapability: capability(volume)}
	if source := volume.Spec.CSI; source != nil {
		request.VolumeContext = source.VolumeAttributes
	}
	response, err := a.driver.ControllerPublishVolume(ctx, request)
	return response.GetPublishContext(), err
}

func (a *Attacher) unpublishByDriver(ctx context.Context, va *storagev1.VolumeAttachment) error {
	_, err := a.driver.ControllerUnpublishVolume(ctx, &csi.ControllerUnpublishVolumeRequest{VolumeId: va.Annotations[diskAnnotation], NodeId: va.Spec.NodeName})
	return err
}

func capability(volume *corev1.PersistentVolume) *csi.VolumeCapability {
	c := &csi.VolumeCapability{
		AccessMode: &csi.VolumeCapability_AccessMode{Mode: csi.VolumeCapability_AccessMode_SINGLE_NODE_WRITER},
		AccessType: &csi.VolumeCapability_Mount{Mount: &csi.VolumeCapability_MountVolume{MountFlags: volume.Spec.MountOptions}},
	}
	if mode := volume.Spec.VolumeMode; mode != nil && *mode == corev1.PersistentVolumeBlock {
		c.AccessType = &csi.VolumeCapability_Block{Block: &csi.VolumeCapability_BlockVolume{}}
	}
	switch modes := volume.Spec.AccessModes; {
	case slices.Contains(modes, corev1.ReadWriteMany):
		c.AccessMode.Mode = csi.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER
	case slices.Contains(modes, corev1.ReadOnlyMany):
		c.AccessMode.Mode = csi.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY
	}
	return c
}

// registerNode gives an instance's Node its CSINode, once. The provisioner makes
// no disk until some CSINode names the label that holds a node's zone.
func (a *Attacher) registerNode(ctx context.Context, name cache.ObjectName) error {
	node, err := a.kube.CoreV1().Nodes().Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil || !strings.HasPrefix(node.Spec.ProviderID, "azure://") {
		return ignoreNotFound(err)
	}
	if _, done := a.registered.Load(node.UID); done {
		return nil
	}
	_, err = a.kube.StorageV1().CSINodes().Create(ctx, &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}}},
		Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: driverName, NodeID: node.Name, TopologyKeys: []string{topologyKey}}}},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		err = a.checkOwner(ctx, node)
	}
	if err == nil {
		a.registered.Store(node.UID, true)
	}
	return err
}

// checkOwner fails while the CSINode is that of an earlier Node of the same name.
func (a *Attacher) checkOwner(ctx context.Context, node *corev1.Node) error {
	existing, err := a.kube.StorageV1().CSINodes().Get(ctx, node.Name, metav1.GetOptions{})
	if err == nil && slices.ContainsFunc(existing.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID != node.UID }) {
		return fmt.Errorf("CSINode %s is yet to be garbage collected", node.Name)
	}
	return err
}
