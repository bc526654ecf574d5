// Package collector tells when a cluster's garbage collector is at work on a kind.
package collector

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"

	"github.com/relapse/relapse/internal/kube/poll"
)

// Await returns once the garbage collector follows owner references to all of
// kinds. It makes a ConfigMap whose owners of those kinds do not exist, and
// waits until that is collected.
func Await(ctx context.Context, client kubernetes.Interface, namespace string, kinds []schema.GroupVersionKind, within time.Duration) error {
	// The collector backs off from an object whose owner's kind it does not
	// know, so each attempt gets a new one.
	return poll.Until(ctx, time.Millisecond, within, func(ctx context.Context) error {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "relapse-probe-"}}
		for _, kind := range kinds {
			probe.OwnerReferences = append(probe.OwnerReferences, metav1.OwnerReference{
				APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: "relapse-probe", UID: uuid.NewUUID(),
			})
		}
		configMaps := client.CoreV1().ConfigMaps(namespace)
		probe, err := configMaps.Create(ctx, probe, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		err = poll.Until(ctx, 20*time.Millisecond, 2*time.Second, func(ctx context.Context) error {
			if _, err := configMaps.Get(ctx, probe.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				return errors.Join(errors.New("an object whose owner is missing was not collected"), err)
			}
			return nil
		})
		if err != nil {
			_ = configMaps.Delete(ctx, probe.Name, metav1.DeleteOptions{}) // else it goes with the namespace
		}
		return err
	})
}
