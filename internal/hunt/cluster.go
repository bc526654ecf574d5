package hunt

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"

	"github.com/relapse/relapse/internal/hunt/oracle"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/kube/fieldpath"
	"github.com/relapse/relapse/internal/kube/poll"
	"github.com/relapse/relapse/internal/text/redact"
)

// cluster reads what a workload has made of a cluster, and takes it away again.
type cluster struct {
	client    *kube.Client
	namespace string
	secrets   *redact.Set
	seed      maphash.Seed

	// served is by names such as "jobs.batch".
	served map[string]servedResource
	// baseline is the objects from before the first run, by UID.
	baseline map[string]versioned
}

type servedResource struct {
	schema.GroupVersionResource
	kind string
}

type versioned struct {
	oracle.Object
	version string
}

// notState says that a resource is no part of a workload's outcome. A CRD that setup
// applies stays, as its kind would else have to be discovered again for each run.
func notState(resource string) bool {
	name, group, _ := strings.Cut(resource, ".")
	return name == "events" || name == "leases" || resource == "componentstatuses" ||
		slices.Contains([]string{"apiextensions.k8s.io", "apiregistration.k8s.io", "flowcontrol.apiserver.k8s.io"}, group)
}

// discover returns the kinds that are new since it was last called.
func (c *cluster) discover() (added []schema.GroupVersionKind, err error) {
	lists, err := c.client.Typed.Discovery().ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("discover the cluster's resources: %w", err)
	}
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists) {
		version, _ := schema.ParseGroupVersion(list.GroupVersion) // the client has parsed it already
		for _, r := range list.APIResources {
			resource := version.WithResource(r.Name)
			if name := resource.GroupResource().String(); !notState(name) && c.served[name].Empty() {
				c.served[name], added = servedResource{resource, r.Kind}, append(added, version.WithKind(r.Kind))
			}
		}
	}
	return added, nil
}

func (c *cluster) everything() []string { return slices.Collect(maps.Keys(c.served)) }

func (c *cluster) list(ctx context.Context, resources []string) (map[string]versioned, error) {
	objects := map[string]versioned{}
	for _, name := range resources {
		resource, ok := c.served[name]
		if !ok {
			continue
		}
		list, err := c.client.Dynamic.Resource(resource.GroupVersionResource).List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("list %s: %w", name, err)
		}
		for _, item := range list.Items {
			o := c.baseline[string(item.GetUID())]
			if o.version != item.GetResourceVersion() {
				c.secrets.Object(item.Object)
				o = versioned{oracle.NewObject(name, &item, c.seed), item.GetResourceVersion()}
			}
			objects[o.UID] = o
		}
	}
	return objects, nil
}

// untouched says that an object is as it was in the baseline.
func (c *cluster) untouched(o versioned) bool {
	was, known := c.baseline[o.UID]
	return known && (was.version == o.version || len(slices.Concat(fieldpath.Diff(was.Fields, o.Fields))) == 0)
}

// takeBaseline waits until the cluster has finished making what it makes by itself.
func (c *cluster) takeBaseline(ctx context.Context, within time.Duration) error {
	errChanging := errors.New("the cluster is still changing")
	err := poll.Until(ctx, 400*time.Millisecond, within, func(ctx context.Context) error {
		now, err := c.list(ctx, c.everything())
		if err != nil {
			return err
		}
		same := maps.EqualFunc(now, c.baseline, func(o, _ versioned) bool { return c.untouched(o) })
		if c.baseline = now; !same {
			return errChanging
		}
		return nil
	})
	if errors.Is(err, errChanging) {
		return nil // what goes on changing will be masked
	}
	return err
}

// state returns all objects of the run's namespace, and elsewhere those that are new or have changed.
func (c *cluster) state(ctx context.Context, resources []string) (state []oracle.Object, err error) {
	objects, err := c.list(ctx, resources)
	for _, uid := range slices.Sorted(maps.Keys(objects)) {
		o := objects[uid]
		if c.untouched(o) {
			if o.Namespace != c.namespace {
				continue
			}
			// It counts, but what it holds, such as a certificate, is this control plane's own.
			o.Fields = []fieldpath.Field{}
		}
		state = append(state, o.Object)
	}
	return state, err
}

// sweep deletes what is not in the baseline, and fails unless there was nothing. With
// force it also deletes what has an owner, and removes finalizers.
func (c *cluster) sweep(ctx context.Context, resources []string, force bool) error {
	objects, err := c.list(ctx, resources)
	if err != nil {
		return err
	}
	for uid, o := range c.baseline {
		if now, there := objects[uid]; slices.Contains(resources, o.Resource) && (!there || !c.untouched(now)) {
			err = fmt.Errorf("%s %s was there before the workload, which has changed it", o.Kind, o.Name)
		}
	}
	for uid, o := range objects {
		if _, stays := c.baseline[uid]; stays {
			continue
		}
		// A request that fails leaves its object for the next sweep to report.
		err = fmt.Errorf("%s %s is still there", o.Kind, o.Name)
		client := c.client.Dynamic.Resource(c.served[o.Resource].GroupVersionResource).Namespace(o.Namespace)
		if _, owned := objects[o.OwnerUID]; force || !owned && !o.Deleting {
			_ = client.Delete(ctx, o.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)})
		}
		if force && len(o.Finalizers) > 0 {
			_, _ = client.Patch(ctx, o.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		}
	}
	return err
}

// restore brings the baseline back. The controllers first get a moment to finalize their objects.
func (c *cluster) restore(ctx context.Context, resources []string, within time.Duration) error {
	forceAt := time.Now().Add(time.Second)
	return poll.Until(ctx, 50*time.Millisecond, within, func(ctx context.Context) error { return c.sweep(ctx, resources, time.Now().After(forceAt)) })
}
