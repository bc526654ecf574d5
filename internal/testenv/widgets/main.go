// Command widgets is a small operator for testing relapse hunt. It is correct, unless
// -bug plants one of the mistakes that real controllers make.
//
// A Widget gets spec.size parts, which are ConfigMaps with generated names, a ConfigMap
// with its color, and a Secret that it does not own and that its finalizer removes.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/workqueue"
)

type bug string

// Each of the first nine needs a fault of one kind. The last three need none.
const (
	trustsCache        bug = "trusts-cache"         // holdWatch
	ignoresTombstones  bug = "ignores-tombstones"   // expireWatch
	repeatsCreate      bug = "repeats-create"       // loseReply
	assumesAllOrNone   bug = "assumes-all-or-none"  // crash
	dropsError         bug = "drops-error"          // fail
	repeatsSlowCreate  bug = "repeats-slow-create"  // delay
	writesInBackground bug = "writes-in-background" // holdWrite
	watchesOnce        bug = "watches-once"         // outage
	skipsFirstList     bug = "skips-first-list"     // down
	rotatesAtStart     bug = "rotates-at-start"
	panicsAtStart      bug = "panics-at-start"
	countsReconciles   bug = "counts-reconciles"
)

type operator struct {
	bug                          bug
	widgets, configMaps, secrets dynamic.ResourceInterface
	widgetCache, configMapCache  cache.SharedIndexInformer
	queue                        workqueue.TypedRateLimitingInterface[string]
	// rotated holds the Secrets that this process has written.
	rotated map[string]bool
}

func main() {
	planted := flag.String("bug", "none", "the bug to plant")
	flag.Parse()
	known := []bug{"none", trustsCache, ignoresTombstones, repeatsCreate, assumesAllOrNone, dropsError, repeatsSlowCreate, writesInBackground, watchesOnce, skipsFirstList, rotatesAtStart, panicsAtStart, countsReconciles}
	if !slices.Contains(known, bug(*planted)) {
		log.Fatalf("-bug must be one of %v", known)
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	config.QPS = 50
	client := dynamic.NewForConfigOrDie(config)
	in := func(group, resource string) dynamic.ResourceInterface {
		return client.Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}).Namespace(os.Getenv("RELAPSE_NAMESPACE"))
	}
	o := &operator{
		bug: bug(*planted), widgets: in("example.com", "widgets"), configMaps: in("", "configmaps"), secrets: in("", "secrets"),
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]()), rotated: map[string]bool{},
	}
	o.run(context.Background())
}

func (o *operator) run(ctx context.Context) {
	o.widgetCache, o.configMapCache = o.inform(ctx, o.widgets), o.inform(ctx, o.configMaps)
	cache.WaitForNamedCacheSync("widgets", ctx.Done(), o.widgetCache.HasSynced, o.configMapCache.HasSynced)
	for {
		name, _ := o.queue.Get()
		if err := o.reconcile(ctx, name); err != nil {
			log.Printf("widget %s: %v", name, err)
			o.queue.AddRateLimited(name)
		} else {
			o.queue.Forget(name)
		}
		o.queue.Done(name)
	}
}

func (o *operator) inform(ctx context.Context, client dynamic.ResourceInterface) cache.SharedIndexInformer {
	var watched bool
	informer := cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if o.bug == watchesOnce && watched {
				return watch.NewFake(), nil
			}
			w, err := client.Watch(ctx, options)
			watched = err == nil
			return w, err
		},
	}, &unstructured.Unstructured{}, 0, nil)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, inFirstList bool) {
			if o.bug == panicsAtStart && inFirstList && client == o.widgets {
				panic("a Widget came before the queue was ready")
			}
			if o.bug != skipsFirstList || !inFirstList {
				o.enqueue(object)
			}
		},
		UpdateFunc: func(old, object any) {
			was, is := old.(metav1.Object), object.(metav1.Object)
			if was.GetResourceVersion() != is.GetResourceVersion() && (o.bug != writesInBackground || was.GetGeneration() != is.GetGeneration()) {
				o.enqueue(object)
			}
		},
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok && o.bug != ignoresTombstones {
				object = tombstone.Obj
			}
			o.enqueue(object)
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	go informer.RunWithContext(ctx)
	return informer
}

func (o *operator) enqueue(object any) {
	u, ok := object.(*unstructured.Unstructured)
	if !ok {
		return
	}
	if u.GetKind() == "Widget" {
		o.queue.Add(u.GetName())
	} else if owner := metav1.GetControllerOf(u); owner != nil {
		o.queue.Add(owner.Name)
	}
}
