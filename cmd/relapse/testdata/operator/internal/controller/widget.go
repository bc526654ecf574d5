// Package controller keeps a ConfigMap for each Widget.
package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	widgetsv1 "example.com/widgets/api/v1"
)

type reconciler struct{ client.Client }

func Setup(manager ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(manager).For(&widgetsv1.Widget{}).Owns(&corev1.ConfigMap{}).Complete(reconciler{manager.GetClient()})
}

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	widget := &widgetsv1.Widget{}
	if err := r.Get(ctx, request.NamespacedName, widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: widget.Namespace, Name: widget.Name}}
	_, err := ctrl.CreateOrUpdate(ctx, r, settings, func() error {
		settings.Data = map[string]string{"size": widget.Spec.Size}
		return ctrl.SetControllerReference(widget, settings, r.Scheme())
	})
	if err != nil || widget.Status.ObservedGeneration == widget.Generation {
		return ctrl.Result{}, err
	}
	widget.Status.ObservedGeneration = widget.Generation
	return ctrl.Result{}, r.Status().Update(ctx, widget)
}
