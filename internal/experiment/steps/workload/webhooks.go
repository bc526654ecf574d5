package workload

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/nested"
	"github.com/relapse/relapse/reports"
)

// webhooks stands in for a workload's admission webhooks where no container runs.
// It admits everything while the webhook's Service has a Ready pod, and fails otherwise.
type webhooks struct {
	arm *step.Arm
	// installed is false while the workload first starts. On a real cluster its pods
	// race its webhook configuration, and here they always win.
	installed atomic.Bool

	mu       sync.Mutex
	listener *world.Listener
}

func webhooksIn(object *unstructured.Unstructured) (found []map[string]any) {
	if !strings.HasSuffix(object.GroupVersionKind().GroupKind().String(), "WebhookConfiguration.admissionregistration.k8s.io") {
		return nil
	}
	entries, _ := object.Object["webhooks"].([]any)
	for _, entry := range entries {
		if webhook, ok := entry.(map[string]any); ok {
			found = append(found, webhook)
		}
	}
	return found
}

// confineWebhooks lets them judge one namespace alone, so that the loss of their pods blocks nobody else's writes.
func confineWebhooks(object *unstructured.Unstructured, namespace string) {
	for _, webhook := range webhooksIn(object) {
		conditions, _ := webhook["matchConditions"].([]any)
		webhook["matchConditions"] = append(conditions, map[string]any{
			"name": "relapse-trial", "expression": fmt.Sprintf("has(request.namespace) && request.namespace == %q", namespace),
		})
	}
}

// redirect points each webhook that names a Service at the stand-in.
func (h *webhooks) redirect(ctx context.Context, object *unstructured.Unstructured) error {
	for _, webhook := range webhooksIn(object) {
		service, found := fieldOf(webhook, "clientConfig", "service")
		if !found {
			continue
		}
		listener, err := h.listen(ctx)
		if err != nil {
			return err
		}
		webhook["clientConfig"] = map[string]any{
			"url":      strings.TrimSuffix(listener.URL, "/") + "/" + nested.Text(service, "namespace") + "/" + nested.Text(service, "name"),
			"caBundle": base64.StdEncoding.EncodeToString(listener.CABundle),
		}
		h.arm.AddComponent(reports.Component{Name: "webhook/" + object.GetName(), Version: "simulated"})
	}
	return nil
}

func (h *webhooks) listen(ctx context.Context) (*world.Listener, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listener != nil {
		return h.listener, nil
	}
	listener, err := h.arm.Listen(ctx)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/{namespace}/{service}", h.review)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	go func() {
		if err := server.Serve(tls.NewListener(listener, listener.TLS)); !errors.Is(err, http.ErrServerClosed) {
			h.arm.Fail(fmt.Errorf("serve the workload's webhooks: %w", err))
		}
	}()
	h.arm.Defer(func(context.Context) error { return server.Close() })
	h.listener = listener
	return listener, nil
}

func (h *webhooks) review(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "this is no AdmissionReview", http.StatusBadRequest)
		return
	}
	if h.installed.Load() {
		if err := h.backed(r.Context(), r.PathValue("namespace"), r.PathValue("service")); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
	}
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // it fails only if the API server has gone
}

func (h *webhooks) backed(ctx context.Context, namespace, name string) error {
	core := h.arm.Kubernetes().CoreV1()
	service, err := core.Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pods, err := core.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.Set(service.Spec.Selector).String()})
	if err == nil && !slices.ContainsFunc(pods.Items, serves) {
		err = fmt.Errorf("no endpoints available for service %q", name)
	}
	return err
}
