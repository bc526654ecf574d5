package manifest

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/relapse/relapse/internal/target/world"
)

// FieldManager is the name that relapse writes under.
const FieldManager = "relapse"

// Client returns the client for an object. One that names no namespace gets
// the arm's, which is made if need be.
func Client(ctx context.Context, scope world.Scope, object *unstructured.Unstructured) (dynamic.ResourceInterface, error) {
	resource, err := scope.Kube.Find(ctx, object.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	scope.Secrets.Object(object.Object)
	switch namespace := object.GetNamespace(); {
	case !resource.Namespaced:
		object.SetNamespace("")
	case namespace == "" || namespace == scope.Namespace:
		if namespace, err = scope.MakeNamespace(ctx); err != nil {
			return nil, err
		}
		object.SetNamespace(namespace)
	}
	return scope.Kube.In(resource, object.GetNamespace()), nil
}

// Write applies an object on the server's side, or creates one whose name is
// generated.
func Write(ctx context.Context, scope world.Scope, client dynamic.ResourceInterface, object *unstructured.Unstructured, dryRun bool) (*unstructured.Unstructured, error) {
	var dry []string
	if dryRun {
		dry = []string{metav1.DryRunAll}
	}
	// Objects saved with kubectl get carry these, and the server refuses them.
	object.SetManagedFields(nil)
	object.SetResourceVersion("")
	object.SetUID("")

	var written *unstructured.Unstructured
	var err error
	patience := scope.Timing.Of(world.CloudOperation)
	waitErr := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		if object.GetName() == "" {
			written, err = client.Create(ctx, object, metav1.CreateOptions{DryRun: dry, FieldManager: FieldManager, FieldValidation: metav1.FieldValidationStrict})
		} else {
			written, err = client.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{DryRun: dry, FieldManager: FieldManager, Force: true})
		}
		return !namespaceUnready(err), nil
	})
	if err == nil {
		err = waitErr
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Name(object), err)
	}
	return written, nil
}

// namespaceUnready recognises the refusals that last only until the controller
// manager has made a new namespace's service account, or counted a new quota.
func namespaceUnready(err error) bool {
	return apierrors.IsForbidden(err) &&
		(strings.Contains(err.Error(), `serviceaccount "default" not found`) || strings.Contains(err.Error(), "status unknown for quota"))
}
