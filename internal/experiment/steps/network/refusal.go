package network

import (
	"context"
	"errors"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/experiment/step"
)

// refusal has a code as ARM's errors do, so that mayFail can name it.
type refusal struct{ code, message string }

func (r refusal) Error() string { return r.code + ": " + r.message }
func (r refusal) Unwrap() error { return &azcore.ResponseError{ErrorCode: r.code} }

// refuse returns the refusal, and creates an Event for it, so that a check can see it.
func refuse(ctx context.Context, arm *step.Arm, r refusal) error {
	namespace, err := arm.Namespace(ctx)
	if err != nil {
		return errors.Join(r, err)
	}
	_, err = arm.Kubernetes().CoreV1().Events(namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: "preflight-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Namespace: namespace, Name: namespace},
		Type:           corev1.EventTypeWarning, Reason: r.code, Message: step.Secrets(arm).String(r.message),
		Source: corev1.EventSource{Component: "relapse"}, LastTimestamp: metav1.Now(),
	}, metav1.CreateOptions{})
	return errors.Join(r, err)
}
