package component

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/relapse/relapse/internal/kube/poll"
	"github.com/relapse/relapse/internal/text/nested"
)

// fieldManager is not that of steps, so that a step can apply part of an
// installed object without dropping the rest.
const fieldManager = "relapse-install"

var crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// ServedKinds lists a CRD's kind in each served version, the stored one first.
func ServedKinds(crd *unstructured.Unstructured) (kinds []schema.GroupVersionKind) {
	kind := schema.GroupKind{Group: nested.Text(crd.Object, "spec", "group"), Kind: nested.Text(crd.Object, "spec", "names", "kind")}
	for _, version := range nested.Objects(crd.Object, "spec", "versions") {
		if version["served"] != true {
			continue
		}
		kinds = append(kinds, kind.WithVersion(nested.Text(version, "name")))
		if last := len(kinds) - 1; version["storage"] == true {
			kinds[0], kinds[last] = kinds[last], kinds[0]
		}
	}
	return kinds
}

// installCRDs returns once discovery lists every kind, which a controller needs
// as it starts. It returns the kinds that are new to the cluster.
func (c *Instance) installCRDs(ctx context.Context) (added []schema.GroupVersionKind, err error) {
	for _, crd := range c.manifests.CRDs {
		_, err := c.site.Kube.Dynamic.Resource(crdResource).Get(ctx, crd.GetName(), metav1.GetOptions{})
		switch kinds := ServedKinds(crd); {
		case apierrors.IsNotFound(err) && len(kinds) > 0:
			added = append(added, kinds[0])
			c.ownCRDs[crd.GetName()] = kinds[0]
		case err != nil && !apierrors.IsNotFound(err):
			return nil, err
		case err == nil && c.site.UserOwned && c.ownCRDs[crd.GetName()].Empty():
			return nil, fmt.Errorf("the cluster has the CRD %s already. Replacing it could prune its objects for good, and its own controller may be running; to use it as it is, take it out of install", crd.GetName())
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, crd := range c.manifests.CRDs {
		group.Go(func() error {
			if err := c.apply(ctx, crd); err != nil {
				return err
			}
			for _, kind := range ServedKinds(crd) {
				err := poll.Until(ctx, 50*time.Millisecond, c.site.Timeout, func(ctx context.Context) error {
					_, err := c.site.Kube.Find(ctx, kind)
					return err
				})
				if err != nil {
					return fmt.Errorf("wait for the API server to serve %s: %w", crd.GetName(), err)
				}
			}
			return nil
		})
	}
	return added, group.Wait()
}

func (c *Instance) applyAll(ctx context.Context, objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		if err := c.apply(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

func (c *Instance) apply(ctx context.Context, object *unstructured.Unstructured) error {
	c.site.Secrets.Object(object.Object)
	resource, err := c.site.Kube.Find(ctx, object.GroupVersionKind())
	switch {
	case err != nil:
	case !resource.Namespaced:
		object.SetNamespace("")
	case object.GetNamespace() == "":
		object.SetNamespace(c.site.Namespace)
	default:
		err = c.ensureNamespace(ctx, object.GetNamespace())
	}
	if err == nil {
		// Objects saved with kubectl get carry these, and the server refuses them.
		object.SetManagedFields(nil)
		object.SetResourceVersion("")
		object.SetUID("")
		_, err = c.site.Kube.In(resource, object.GetNamespace()).Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
	}
	if err != nil {
		return fmt.Errorf("install %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return nil
}

// ensureNamespace makes a namespace that manifests only refer to, as
// kubebuilder's config/rbac does to "system".
func (c *Instance) ensureNamespace(ctx context.Context, name string) error {
	namespaces := c.site.Kube.Typed.CoreV1().Namespaces()
	_, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	}
	return err
}

// kubeconfig is the administrator's, with the service account's token in place
// of its credentials if the component names one.
func (c *Instance) kubeconfig(ctx context.Context) (*api.Config, error) {
	config, err := clientcmd.LoadFromFile(c.site.Kubeconfig)
	if err != nil || c.spec.ServiceAccount == "" {
		return config, err
	}
	namespace, name := c.spec.account(c.site.Namespace)
	token, err := c.token(ctx, namespace, name)
	if err != nil {
		return nil, fmt.Errorf("get a token for the service account %s/%s: %w", namespace, name, err)
	}
	c.site.Secrets.Add(token)
	config.AuthInfos = map[string]*api.AuthInfo{name: {Token: token}}
	for _, context := range config.Contexts {
		context.AuthInfo, context.Namespace = name, namespace
	}
	return config, nil
}

func (c *Instance) token(ctx context.Context, namespace, name string) (string, error) {
	accounts := c.site.Kube.Typed.CoreV1().ServiceAccounts(namespace)
	if _, err := accounts.Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		c.site.Note(fmt.Sprintf("%s: no manifest makes the service account %s/%s, so relapse does; it has only the rights that are bound to it", c.spec.Name, namespace, name))
		if err = c.ensureNamespace(ctx, namespace); err == nil {
			_, err = accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		}
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return "", err
		}
	}
	const lifetime = int64(24 * time.Hour / time.Second)
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(lifetime)}}
	issued, err := accounts.CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return issued.Status.Token, nil
}
