package admission

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/experiment/step"
)

// RemoveWebhook deletes a webhook configuration, as a careless uninstall does.
type RemoveWebhook struct {
	// Name is that of a MutatingWebhookConfiguration or a
	// ValidatingWebhookConfiguration. Where both exist, both are deleted.
	Name string `json:"name"`
}

// Do deletes the configuration and checks that it is gone.
func (r *RemoveWebhook) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	return step.Each([]configurationKind{mutating, validating}, func(k configurationKind) ([]string, error) {
		if found, err := k.remove(ctx, arm, r.Name); !found {
			return nil, err
		}
		what := k.kind + "/" + r.Name
		switch _, err := k.client(arm).Get(ctx, r.Name, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
			return []string{what}, nil
		case err != nil:
			return nil, fmt.Errorf("read back %s: %w", what, err)
		}
		arm.Logf("%s still exists: a finalizer holds it, or it was recreated", what)
		return nil, nil
	})
}
