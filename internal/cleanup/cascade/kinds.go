package cascade

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// irreplaceable says what a kind holds that its manifest does not, or "".
func irreplaceable(o Object) string {
	switch o.Kind.String() {
	case "Namespace", "CustomResourceDefinition.apiextensions.k8s.io":
		return "the objects that go with it"
	case "PersistentVolume", "PersistentVolumeClaim", "VolumeSnapshot.snapshot.storage.k8s.io", "VolumeSnapshotContent.snapshot.storage.k8s.io":
		return "its data"
	case "CertificateSigningRequest.certificates.k8s.io":
		return "its requester and approval"
	}
	return ""
}

func refuseLoss(o Object, what string) error {
	return refuse("%s was there before this arm, and %s could not be brought back", o, what)
}

// inspect refuses the deletion of what cannot be made again, and lists what
// Kubernetes' controllers delete with an object that does not own it.
func (f *Finder) inspect(ctx context.Context, o Object) ([]Object, error) {
	if f.ours(o.Path) {
		return nil, nil
	}
	if what := irreplaceable(o); what != "" {
		return nil, refuseLoss(o, what)
	}
	switch o.Kind.String() {
	case "StatefulSet.apps":
		return nil, f.checkStatefulSetDeletion(ctx, o)
	case "ServiceAccount":
		return nil, f.checkTokens(ctx, o)
	case "Service":
		return f.inspectService(ctx, o)
	case "Node":
		return f.barePods(ctx, o.Name)
	}
	return nil, nil
}

// checkTokens refuses to lose a token Secret: its token is bound to the account's UID.
func (f *Finder) checkTokens(ctx context.Context, account Object) error {
	tokens, err := f.listKind(ctx, coreKind("secrets", "Secret"), account.Namespace, "type="+string(corev1.SecretTypeServiceAccountToken))
	for _, token := range tokens {
		if token.Annotations[corev1.ServiceAccountNameKey] == account.Name && !f.ours(token.Path) {
			return refuseLoss(account, "its token in "+token.String())
		}
	}
	return err
}

func (f *Finder) inspectService(ctx context.Context, o Object) ([]Object, error) {
	service, err := f.Kube.Typed.CoreV1().Services(o.Namespace).Get(ctx, o.Name, metav1.GetOptions{})
	switch {
	case err != nil:
		return nil, err
	case hasDynamicAddress(service):
		return nil, refuseLoss(o, "the address of its load balancer")
	case len(service.Spec.Selector) > 0:
		return nil, nil
	}
	// Without a selector its Endpoints were written by hand.
	return f.listKind(ctx, coreKind("endpoints", "Endpoints"), o.Namespace, "metadata.name="+o.Name)
}

func hasDynamicAddress(service *corev1.Service) bool {
	pinned := service.Spec.LoadBalancerIP != "" ||
		service.Annotations["service.beta.kubernetes.io/azure-pip-name"] != "" ||
		service.Annotations["service.beta.kubernetes.io/azure-load-balancer-ipv4"] != ""
	return len(service.Status.LoadBalancer.Ingress) > 0 && !pinned
}

// barePods lists the pods on a node that no controller would make again.
func (f *Finder) barePods(ctx context.Context, node string) ([]Object, error) {
	pods, err := f.listKind(ctx, coreKind("pods", "Pod"), "", "spec.nodeName="+node)
	return slices.DeleteFunc(pods, func(pod Object) bool { return pod.Regenerated() || pod.DeletionTimestamp != nil }), err
}
