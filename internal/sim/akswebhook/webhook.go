// Package akswebhook stands in for AKS's node webhook, which refuses changes
// through Kubernetes to the labels and taints that a pool declares. The rules
// are a model; the webhook is a real one that the API server calls.
package akswebhook

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	registration "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"

	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/world"
)

// Name is the name of the ValidatingWebhookConfiguration, as on AKS.
const Name = "aks-node-validating-webhook"

// matchCondition limits calls to label changes, taint removals, and the dry run with which
// Start checks that the webhook is active.
const matchCondition = `oldObject == null ? request.dryRun :
  (has(oldObject.metadata.labels) ? oldObject.metadata.labels : {}) != (has(object.metadata.labels) ? object.metadata.labels : {}) ||
  has(oldObject.spec.taints) && oldObject.spec.taints.exists(t, !t.key.startsWith('node.kubernetes.io/') &&
    !(has(object.spec.taints) && t in object.spec.taints))`

// Webhook is a running node webhook.
type Webhook struct {
	configurations registration.ValidatingWebhookConfigurationInterface
	server         *http.Server
	called         atomic.Bool

	mu    sync.RWMutex
	pools map[string]pool
}

// Start serves the webhook on listener, which it takes over, and returns once
// the API server calls it.
func Start(ctx context.Context, client *kube.Client, listener *world.Listener) (*Webhook, error) {
	w := &Webhook{
		configurations: client.Typed.AdmissionregistrationV1().ValidatingWebhookConfigurations(),
		pools:          map[string]pool{},
	}
	w.server = &http.Server{
		Handler:           http.HandlerFunc(w.serve),
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	go w.server.Serve(tls.NewListener(listener, listener.TLS)) //nolint:errcheck // it ends with Close

	if _, err := w.configurations.Create(ctx, configuration(listener), metav1.CreateOptions{}); err != nil {
		return nil, errors.Join(fmt.Errorf("register %s: %w", Name, err), w.server.Close())
	}
	probe := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "relapse-probe"}}
	var last error
	err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		_, last = client.Typed.CoreV1().Nodes().Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return w.called.Load(), nil
	})
	if err != nil {
		return nil, fmt.Errorf("the API server never called %s at %s: %w", Name, listener.URL,
			errors.Join(err, last, w.Close(context.WithoutCancel(ctx))))
	}
	return w, nil
}

func configuration(listener *world.Listener) *registrationv1.ValidatingWebhookConfiguration {
	return &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: Name},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name:         Name + ".azmk8s.io",
			ClientConfig: registrationv1.WebhookClientConfig{URL: &listener.URL, CABundle: listener.CABundle},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"nodes"}},
			}},
			MatchConditions:         []registrationv1.MatchCondition{{Name: "labels-or-taints-change", Expression: matchCondition}},
			FailurePolicy:           new(registrationv1.Fail),
			SideEffects:             new(registrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
}

// Declare says which labels and taints belong to a pool from now on.
func (w *Webhook) Declare(name string, labels map[string]string, taints []corev1.Taint) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pools[name] = pool{name, maps.Clone(labels), slices.Clone(taints)}
}

// Close deletes the configuration, unless a scenario already has, and stops serving.
func (w *Webhook) Close(ctx context.Context) error {
	err := w.configurations.Delete(ctx, Name, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		err = nil
	}
	return errors.Join(err, w.server.Close())
}

func (w *Webhook) serve(out http.ResponseWriter, in *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(http.MaxBytesReader(out, in.Body, 8<<20)).Decode(&review); err != nil || review.Request == nil {
		http.Error(out, "the body is not an AdmissionReview", http.StatusBadRequest)
		return
	}
	w.called.Store(true)
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if err := w.review(review.Request); err != nil {
		response.Allowed, response.Result = false, &metav1.Status{Code: http.StatusBadRequest, Message: err.Error()}
	}
	out.Header().Set("Content-Type", "application/json")
	// If the API server has hung up, it fails the request by itself.
	_ = json.NewEncoder(out).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

func (w *Webhook) review(request *admissionv1.AdmissionRequest) error {
	if request.Operation != admissionv1.Update {
		return nil
	}
	var before, after corev1.Node
	if err := errors.Join(json.Unmarshal(request.OldObject.Raw, &before), json.Unmarshal(request.Object.Raw, &after)); err != nil {
		return err
	}
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.pools[poolOf(&before)].validateUpdate(&before, &after)
}
