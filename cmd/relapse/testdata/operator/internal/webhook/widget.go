// Package webhook gives each Widget a size.
package webhook

import (
	"cmp"
	"context"

	ctrl "sigs.k8s.io/controller-runtime"

	widgetsv1 "example.com/widgets/api/v1"
)

type defaulter struct{}

func Setup(manager ctrl.Manager) error {
	return ctrl.NewWebhookManagedBy(manager, &widgetsv1.Widget{}).WithDefaulter(defaulter{}).Complete()
}

func (defaulter) Default(_ context.Context, widget *widgetsv1.Widget) error {
	widget.Spec.Size = cmp.Or(widget.Spec.Size, "small")
	return nil
}
