package step

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/cleanup/cascade"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/world"
)

// Kube returns the arm's Kubernetes clients as one bundle, with a cache of discovery.
func Kube(a *Arm) *kube.Client { return a.config.World.Kube }

// Cascade returns what tells a plan which objects would go with a change, or nil if the plan need not say.
func Cascade(a *Arm) *cascade.Finder { return a.config.World.Cascade }

// Scope returns the arm as selections and manifests need it.
func Scope(a *Arm) world.Scope {
	return world.Scope{
		Kube: Kube(a), Azure: func() (*azure.Client, error) { return AzureClient(a) },
		Namespace: a.NamespaceName(), MakeNamespace: a.Namespace, RunPrefix: a.config.RunPrefix,
		Timing: a.config.Timing, Secrets: a.config.Secrets, Programs: a.config.World.Programs, Proxies: Proxies(a),
		Env: a.Env(), Dir: a.Dir, Outcome: func(id string) map[string]any { return outcome(a, id) },
	}
}

// World returns what the arm runs in.
func World(a *Arm) *world.World { return a.config.World }

// RESTConfig returns the configuration for further clients of the arm's cluster.
func (a *Arm) RESTConfig() *rest.Config { return rest.CopyConfig(Kube(a).Config) }

// Kubernetes returns the typed client of the arm's cluster.
func (a *Arm) Kubernetes() kubernetes.Interface { return Kube(a).Typed }

// Dynamic returns the dynamic client of the arm's cluster.
func (a *Arm) Dynamic() dynamic.Interface { return Kube(a).Dynamic }

// NamespaceName returns the name of the arm's own namespace, without making it.
func (a *Arm) NamespaceName() string { return a.config.Request.Namespace }

// Namespace returns the arm's own namespace, making it on first use.
func (a *Arm) Namespace(ctx context.Context) (string, error) {
	a.namespaceMu.Lock()
	defer a.namespaceMu.Unlock()
	name := a.NamespaceName()
	if a.namespaceMade {
		return name, nil
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if _, err := a.Kubernetes().CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return "", fmt.Errorf("make the arm's namespace: %w", err)
	}
	a.namespaceMade = true
	if created := a.config.World.OnNamespaceCreated; created != nil {
		return name, created(ctx)
	}
	return name, nil
}

// Listen opens a port that the API server can call, for a webhook.
func (a *Arm) Listen(ctx context.Context) (*world.Listener, error) {
	if a.config.World.Listen == nil {
		return nil, errors.New("the API server cannot call this process; add host-webhooks to the scenario's needs")
	}
	return a.config.World.Listen(ctx)
}

// Controllers returns what stops and starts the arm's controllers.
func (a *Arm) Controllers() (world.Controllers, error) {
	if a.config.World.Controllers == nil {
		return nil, errors.New("this arm cannot stop or start controllers; add control-plane to the scenario's needs")
	}
	return a.config.World.Controllers, nil
}

// Kubelets returns what stops and starts the arm's kubelets.
func (a *Arm) Kubelets() (world.Kubelets, error) {
	if a.config.World.Kubelets == nil {
		return nil, errors.New("this arm's kubelets cannot be stopped or started; add disposable-nodes to the scenario's needs")
	}
	return a.config.World.Kubelets, nil
}
