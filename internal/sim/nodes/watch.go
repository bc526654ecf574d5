package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	workersPerQueue = 8
	byNode          = "node"
)

type queue = workqueue.TypedRateLimitingInterface[string]

// watch starts the informers and workers, which run until runCtx is done.
func (c *Cluster) watch(ctx, runCtx context.Context) error {
	core := c.api.CoreV1().RESTClient()
	nodes := cache.NewSharedIndexInformer(
		cache.NewListWatchFromClient(core, "nodes", "", fields.Everything()), &corev1.Node{}, 0, nil)
	pods := cache.NewSharedIndexInformer(
		cache.NewListWatchFromClient(core, "pods", "", fields.OneTermNotEqualSelector("spec.nodeName", "")), &corev1.Pod{}, 0,
		cache.Indexers{byNode: func(pod any) ([]string, error) { return []string{pod.(*corev1.Pod).Spec.NodeName}, nil }})
	c.nodeCache, c.podCache = nodes.GetIndexer(), pods.GetIndexer()

	c.nodeWork, c.leaseWork, c.podWork = newQueue(), newQueue(), newQueue()
	c.work(runCtx, c.nodeWork, c.syncNode)
	c.work(runCtx, c.leaseWork, c.renewLease)
	c.work(runCtx, c.podWork, c.syncPod)

	if err := errors.Join(onChange(nodes, c.nodeChanged), onChange(pods, c.podChanged)); err != nil {
		return err
	}
	c.workers.Go(func() { nodes.RunWithContext(runCtx) })
	c.workers.Go(func() { pods.RunWithContext(runCtx) })
	err := wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, func(context.Context) (bool, error) {
		return nodes.HasSynced() && pods.HasSynced(), nil
	})
	if err != nil {
		return fmt.Errorf("list nodes and pods: %w", err)
	}
	return nil
}

// onChange calls changed with nil before a creation and nil after a deletion.
func onChange[T metav1.Object](informer cache.SharedIndexInformer, changed func(before, after T)) error {
	var none T
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { changed(none, object.(T)) },
		UpdateFunc: func(before, after any) {
			if before.(T).GetUID() != after.(T).GetUID() { // replaced while the watch was down
				changed(before.(T), none)
				before = none
			}
			changed(before.(T), after.(T))
		},
		DeleteFunc: func(object any) {
			if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = missed.Obj
			}
			changed(object.(T), none)
		},
	})
	return errors.Join(err,
		informer.SetTransform(func(object any) (any, error) {
			object.(T).SetManagedFields(nil)
			return object, nil
		}),
		// The informer retries by itself, and the target reports it if the API server exits.
		informer.SetWatchErrorHandler(func(*cache.Reflector, error) {}))
}

func newQueue() queue {
	return workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[string](20*time.Millisecond, time.Second))
}

// work retries each key for as long as it fails, as a kubelet does.
func (c *Cluster) work(runCtx context.Context, q queue, sync func(context.Context, string) error) {
	context.AfterFunc(runCtx, q.ShutDown)
	for range workersPerQueue {
		c.workers.Go(func() {
			for {
				key, closed := q.Get()
				if closed || runCtx.Err() != nil {
					return
				}
				if sync(runCtx, key) != nil {
					q.AddRateLimited(key)
				} else {
					q.Forget(key)
				}
				q.Done(key)
			}
		})
	}
}

func (c *Cluster) nodeChanged(before, after *corev1.Node) {
	if after == nil {
		if m := c.machine(before.Name); m != nil && m.registration() == before.UID {
			c.notef("Node %s was deleted while its machine runs; it registers again when it is restarted or reimaged", before.Name)
		}
		return
	}
	c.nodeWork.Add(after.Name)
	if before == nil || !slices.Equal(before.Status.VolumesAttached, after.Status.VolumesAttached) ||
		!slices.Equal(before.Status.VolumesInUse, after.Status.VolumesInUse) {
		c.syncPodsOf(after.Name)
	}
}

func (c *Cluster) podChanged(before, after *corev1.Pod) {
	if after != nil {
		c.podWork.Add(cache.MetaObjectToName(after).String())
		return
	}
	c.mu.Lock()
	delete(c.sandbox, before.UID)
	c.mu.Unlock()
	c.nodeWork.Add(before.Spec.NodeName)
}

func (c *Cluster) syncPodsOf(node string) {
	for _, pod := range c.podsOf(node) {
		c.podWork.Add(cache.MetaObjectToName(pod).String())
	}
}

func (c *Cluster) podsOf(node string) []*corev1.Pod {
	objects, _ := c.podCache.ByIndex(byNode, node) // fails only for an unknown index
	pods := make([]*corev1.Pod, len(objects))
	for i, object := range objects {
		pods[i] = object.(*corev1.Pod)
	}
	return pods
}

// cached returns nil for a key that the store lacks.
func cached[T any](store cache.Store, key string) *T {
	object, _, _ := store.GetByKey(key) // an informer's store never fails
	found, _ := object.(*T)
	return found
}
