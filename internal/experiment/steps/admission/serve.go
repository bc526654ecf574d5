package admission

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/yamlfile"
	"github.com/relapse/relapse/reports"
)

// ServeWebhook serves a real admission webhook from this process until the arm
// ends, and registers it. It is a mutating webhook if it has addTaint or merge,
// and a validating one if not. Serving a name again replaces that webhook. It
// needs host-webhooks.
type ServeWebhook struct {
	// Name names the webhook configuration.
	Name string `json:"name"`
	// Rules say which requests the API server sends.
	Rules []Rule `json:"rules"`
	// Selector narrows the requests by the labels of the object.
	Selector Selector `json:"selector,omitzero"`
	// NamespaceSelector narrows the requests by the labels of the namespace.
	NamespaceSelector Selector `json:"namespaceSelector,omitzero"`
	// FailurePolicy is Fail (the default) or Ignore.
	FailurePolicy admissionregistrationv1.FailurePolicyType `json:"failurePolicy,omitempty"`
	// Timeout is how long the API server waits: 10s by default, rounded up to
	// whole seconds, and at most 30s.
	Timeout world.Duration `json:"timeout,omitempty"`
	Behaviour
	// BackedBy makes the webhook answer only while its workloads in the cluster run.
	BackedBy *Backend `json:"backedBy,omitempty"`
}

// Validate catches at load time what the API server would refuse mid-run.
func (s *ServeWebhook) Validate() error {
	if problems := validation.IsDNS1123Subdomain(s.Name); len(problems) > 0 {
		return yamlfile.InField("name", errors.New(strings.Join(problems, "; ")))
	}
	if len(s.Rules) == 0 {
		return yamlfile.InField("rules", errors.New("a webhook without rules is never called"))
	}
	if p := s.FailurePolicy; p != "" && p != admissionregistrationv1.Fail && p != admissionregistrationv1.Ignore {
		return yamlfile.InField("failurePolicy", fmt.Errorf("%q is not a failure policy; write Fail or Ignore", p))
	}
	return nil
}

// Do starts the server, then registers it.
func (s *ServeWebhook) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	states := step.State[healthByName](arm)
	if states[s.Name] == nil {
		states[s.Name] = &atomic.Value{}
	}
	h := &handler{name: s.Name, behaviour: &s.Behaviour, health: states[s.Name], logf: arm.Logf, fail: arm.Fail}
	if s.BackedBy != nil {
		backend, err := s.BackedBy.resolved(ctx, arm)
		if err != nil {
			return nil, fmt.Errorf("find the backedBy workloads of the webhook %s: %w", s.Name, err)
		}
		h.backend = func(ctx context.Context) error { return backend.running(ctx, arm.Kubernetes()) }
	}

	listener, err := arm.Listen(ctx)
	if err != nil {
		return nil, fmt.Errorf("open a port for the webhook %s: %w", s.Name, err)
	}
	server := &http.Server{Handler: h, ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	go func() {
		// Fail the arm: with failurePolicy Ignore, a dead server would look like a webhook that allows.
		if err := server.Serve(tls.NewListener(listener, listener.TLS)); !errors.Is(err, http.ErrServerClosed) {
			arm.Fail(fmt.Errorf("serve the webhook %s: %w", s.Name, err))
		}
	}()
	arm.Defer(func(ctx context.Context) error {
		// Unregister the webhook, or calls to its closed server could block the clean-up.
		// If a guard forbids that, the target removes the guard first and then the
		// webhook.
		if _, err := s.kind().remove(ctx, arm, s.Name); err != nil {
			arm.Logf("%v", err)
		}
		return server.Close()
	})

	if err := s.register(ctx, arm, admissionregistrationv1.WebhookClientConfig{URL: &listener.URL, CABundle: listener.CABundle}); err != nil {
		return nil, err
	}
	arm.AddComponent(reports.Component{Name: s.StandIn(), Version: "simulated"})
	return []string{s.kind().kind + "/" + s.Name}, nil
}

// StandIn names the model among the arm's components.
func (s *ServeWebhook) StandIn() string { return "webhook/" + s.Name }
