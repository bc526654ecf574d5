package component

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/kube/poll"
)

// finalizeWithin is how long a program gets to finalize its objects.
const finalizeWithin = 20 * time.Second

// DeleteObjects removes the objects of the CRDs that the component has brought,
// while its program can still finalize them. On a cluster that stays, they would
// otherwise keep their namespace and their CRD from going.
func (c *Instance) DeleteObjects(ctx context.Context) error {
	// The site's own client may journal each deletion, and so bring the object back.
	config, err := clientcmd.BuildConfigFromFlags("", c.site.Kubeconfig)
	if err != nil {
		return err
	}
	cluster, err := kube.New(config)
	if err != nil {
		return err
	}
	deleteAll := func(ctx context.Context) error { return c.eachObject(ctx, cluster, deleteObject) }
	if deleteAll(ctx) == nil {
		return nil
	}
	c.Ready = nil // the arm's checks have ended
	err = c.Program.Start(ctx)
	if err == nil {
		if err = poll.Until(ctx, 50*time.Millisecond, finalizeWithin, deleteAll); err == nil {
			return nil
		}
	}
	c.site.Note(fmt.Sprintf("%s did not finalize its objects, so their finalizers are removed: %v", c.spec.Name, err))
	c.Program.Stop()
	if err := c.deleteWebhooks(ctx, cluster); err != nil {
		return c.spec.wrap(err)
	}
	// The API server goes on calling a deleted webhook for a moment.
	return c.spec.wrap(poll.Until(ctx, 50*time.Millisecond, c.site.Timeout, func(ctx context.Context) error {
		return c.eachObject(ctx, cluster, forceDeleteObject)
	}))
}

// deleteObject always returns an error, so that its caller lists the objects again.
func deleteObject(ctx context.Context, client dynamic.ResourceInterface, object unstructured.Unstructured) error {
	if object.GetDeletionTimestamp() == nil {
		if err := client.Delete(ctx, object.GetName(), metav1.DeleteOptions{}); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s %s is still there", object.GetKind(), object.GetName())
}

func forceDeleteObject(ctx context.Context, client dynamic.ResourceInterface, object unstructured.Unstructured) error {
	if _, err := client.Patch(ctx, object.GetName(), types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}); err != nil {
		return err
	}
	return deleteObject(ctx, client, object)
}

// deleteWebhooks removes the admission webhooks that the program serves. Once it has stopped, they would refuse every write.
func (c *Instance) deleteWebhooks(ctx context.Context, cluster *kube.Client) error {
	if !c.servesWebhooks {
		return nil
	}
	for _, configuration := range c.manifests.Webhooks {
		resource, err := cluster.Find(ctx, configuration.GroupVersionKind())
		if err == nil {
			err = cluster.In(resource, "").Delete(ctx, configuration.GetName(), metav1.DeleteOptions{})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("delete %s %s: %w", configuration.GetKind(), configuration.GetName(), err)
		}
	}
	return nil
}

func (c *Instance) eachObject(ctx context.Context, cluster *kube.Client, act func(context.Context, dynamic.ResourceInterface, unstructured.Unstructured) error) error {
	var errs []error
	keep := func(err error) {
		if !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) {
			errs = append(errs, err)
		}
	}
	for _, kind := range c.ownCRDs {
		resource, err := cluster.Find(ctx, kind)
		if err != nil {
			keep(err)
			continue
		}
		list, err := cluster.In(resource, metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
		if err != nil {
			keep(err)
			continue
		}
		for _, object := range list.Items {
			keep(act(ctx, cluster.In(resource, object.GetNamespace()), object))
		}
	}
	return errors.Join(errs...)
}
