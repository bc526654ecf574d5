// Package attacher stands in for the programs between Kubernetes and Azure's disks.
// Start models them all: it provisions disks for claims and serves VolumeAttachments
// through the Azure SDK, with the instance cache of the cloud provider of 2019.
// StartSidecar only passes VolumeAttachments on to a real CSI driver. No data moves.
package attacher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"

	"github.com/relapse/relapse/internal/azure"
)

// StorageClass is the class whose claims are provisioned, named as on AKS.
const StorageClass = "managed-csi"

// workers is the number of workers for each kind. It bounds the running and waiting operations.
const workers = 16

// Options configure an Attacher.
type Options struct {
	// Version is the Kubernetes release whose cloud provider is modelled. Empty means a
	// release without the regression.
	Version string
	// Logf logs each disk list that is written.
	Logf func(format string, args ...any)
	// Log, if set, gets the line that the cloud provider logs as a detach joins its node's queue.
	Log io.Writer
	// InTree provisions azureDisk volumes and attaches nothing, for a real in-tree provider.
	InTree bool
}

// Attacher is a running driver.
type Attacher struct {
	kube     kubernetes.Interface
	azure    *azure.Client
	provider *provider
	inTree   bool
	// driver is set in a sidecar.
	driver csi.ControllerClient
	// registered holds the UIDs of the Nodes that a sidecar has given a CSINode.
	registered sync.Map
	events     record.EventRecorder

	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Start installs the driver and runs it until Stop, or until ctx ends.
func Start(ctx context.Context, kube kubernetes.Interface, az *azure.Client, o Options) (*Attacher, error) {
	provider, err := newProvider(az, o)
	if err != nil {
		return nil, err
	}
	if err := install(ctx, kube); err != nil {
		return nil, fmt.Errorf("install the disk driver: %w", err)
	}
	a := &Attacher{kube: kube, azure: az, provider: provider, inTree: o.InTree}
	controllers := map[cache.SharedIndexInformer]syncFunc{
		informer(kube, kube.CoreV1().PersistentVolumeClaims(""), &corev1.PersistentVolumeClaim{}): a.syncClaim,
		informer(kube, kube.CoreV1().PersistentVolumes(), &corev1.PersistentVolume{}):             a.syncVolume,
	}
	if !o.InTree {
		controllers[informer(kube, kube.StorageV1().VolumeAttachments(), &storagev1.VolumeAttachment{})] = a.syncAttachment
	}
	return a, a.run(ctx, controllers)
}

type listWatcher[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// informer does without client-go's informers package, which would add a sixth to the time that relapse takes to compile.
func informer[List runtime.Object](kube kubernetes.Interface, objects listWatcher[List], object runtime.Object) cache.SharedIndexInformer {
	return cache.NewSharedIndexInformer(cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return objects.List(ctx, o) },
		WatchFuncWithContext: objects.Watch,
	}, kube), object, 0, nil)
}

type syncFunc func(context.Context, cache.ObjectName) error

func (a *Attacher) run(ctx context.Context, controllers map[cache.SharedIndexInformer]syncFunc) error {
	ctx, a.cancel = context.WithCancel(ctx)
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: a.kube.CoreV1().Events("")})
	a.events = broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: driverName})
	for informer, sync := range controllers {
		if err := a.runController(ctx, informer, sync); err != nil {
			a.Stop()
			return err
		}
		a.running.Go(func() { informer.RunWithContext(ctx) })
	}
	return nil
}

// Stop stops the driver, which discards its cache.
func (a *Attacher) Stop() {
	a.cancel()
	a.running.Wait()
}

func install(ctx context.Context, kube kubernetes.Interface) error {
	driver := &storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: driverName}}
	if _, err := kube.StorageV1().CSIDrivers().Create(ctx, driver, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: StorageClass}, Provisioner: driverName}
	if _, err := kube.StorageV1().StorageClasses().Create(ctx, class, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// runController calls sync for each change, and again after a failure. Each sync reads its
// object afresh: acting twice on a stale object would add a race other than the one
// being modelled.
func (a *Attacher) runController(ctx context.Context, informer cache.SharedIndexInformer, sync syncFunc) error {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](100*time.Millisecond, time.Second))
	context.AfterFunc(ctx, queue.ShutDown)
	for range workers {
		a.running.Go(func() {
			for name, done := queue.Get(); !done; name, done = queue.Get() {
				if err := sync(ctx, name); err != nil {
					queue.AddRateLimited(name)
				} else {
					queue.Forget(name)
				}
				queue.Done(name)
			}
		})
	}
	changed := func(object any) { queue.Add(cache.MetaObjectToName(object.(metav1.Object))) }
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, object any) { changed(object) }})
	return err
}

// ignoreNotFound returns nil for a NotFound error.
func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// report records a failure as a warning Event on the object, and returns it.
func (a *Attacher) report(object runtime.Object, reason string, err error) error {
	if err != nil && !errors.Is(err, context.Canceled) {
		a.events.Event(object, corev1.EventTypeWarning, reason, err.Error())
	}
	return err
}
