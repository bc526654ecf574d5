package engine

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/transport"

	"github.com/relapse/relapse/internal/component/controlplane"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/experiment/steps/generic"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/testenv/planetest"
	"github.com/relapse/relapse/reports"
)

// plane is the real control plane that the tests share.
var plane *controlplane.Plane

func TestMain(m *testing.M) { planetest.Main(m, &plane) }

// bench gives every arm the same plane. The scenarios here keep to their own
// namespaces, their policies included.
type bench struct {
	plane    *controlplane.Plane
	traits   world.Traits
	wrap     transport.WrapperFunc
	closeErr error
	own      step.Kinds
	cure     scenario.Cure
	asserts  []Assertion
	// opened and closed hear of each world that may write.
	opened, closed func()
}

func (b *bench) Traits() world.Traits {
	traits := b.traits
	traits.Intervals = world.Intervals{world.Reconcile: 5 * time.Second, world.PodReady: 2 * time.Second, world.CloudOperation: time.Minute}
	return traits
}

func (*bench) Lacks(need world.Need) string { return "the bench has no " + string(need) }
func (*bench) Close(context.Context) error  { return nil }

func (b *bench) Provision(_ context.Context, r world.Request) (*world.World, error) {
	p := b.plane
	if p == nil {
		p = plane
	}
	client, err := p.Kube.Wrapped(func(next http.RoundTripper) http.RoundTripper {
		if b.wrap == nil {
			return next
		}
		return b.wrap(next)
	})
	if b.opened != nil && !r.ReadOnly {
		b.opened()
	}
	return &world.World{Kube: client, Env: []string{"KUBECONFIG=" + p.KubeconfigFile}, Close: func(context.Context, bool) error {
		if b.closed != nil && !r.ReadOnly {
			b.closed()
		}
		return b.closeErr
	}}, err
}

// header is how every scenario of these tests begins.
const header = `
apiVersion: relapse/v1
kind: Scenario
name: test
setup:
  - apply: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {app: x}}, data: {tier: gold}}}
`

var shorthand = strings.NewReplacer(
	"SETTINGS", "{apiVersion: v1, kind: ConfigMap, name: settings}",
	"NOTHING", "{apiVersion: v1, kind: ConfigMap, name: nothing}",
	"BREAK", "{patch: {of: {apiVersion: v1, kind: ConfigMap, name: settings}, merge: {data: {tier: lead}}}}",
	"HEAL", "{patch: {of: {apiVersion: v1, kind: ConfigMap, name: settings}, merge: {data: {tier: gold}}}}",
	"GOLD", `each: "object.data.tier == 'gold'"`,
	"OTHER", "{object: {apiVersion: v1, kind: ConfigMap, metadata: {name: other}}}",
)

// policy is a guard that refuses some operations on the arm's ConfigMaps.
func policy(operations string) string {
	return `
guard:
  - apply:
      object:
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicy
        metadata: {name: "${{ namespace }}"}
        spec:
          matchConstraints:
            namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: "${{ namespace }}"}}
            resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [` + operations + `]}]
          validations: [{expression: "false", message: hands off}]
  - apply:
      object:
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicyBinding
        metadata: {name: "${{ namespace }}"}
        spec: {policyName: "${{ namespace }}", validationActions: [Deny]}
`
}

func (b *bench) job(t *testing.T, body string) Job {
	t.Helper()
	file := filepath.Join(t.TempDir(), scenario.FileName)
	if err := os.WriteFile(file, []byte(header+shorthand.Replace(body)), 0o644); err != nil {
		t.Fatal(err)
	}
	kinds := generic.Kinds()
	for name, own := range b.own {
		kinds[name] = own
	}
	list, err := scenario.Library{Catalog: fstest.MapFS{}, Kinds: kinds}.Find(file)
	if err == nil {
		list[0].SetCure(b.cure)
		err = list[0].Check(nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return Job{Scenario: list[0], Seed: 1, Assertions: b.asserts}
}

func (b *bench) engine(t *testing.T) *Engine {
	return &Engine{Target: b, Out: t.TempDir(), TimeScale: 1, Control: true}
}

func (b *bench) run(t *testing.T, body string) reports.Result {
	t.Helper()
	return b.engine(t).Run(t.Context(), b.job(t, body))
}

func want(t *testing.T, got reports.Result, verdict reports.Verdict, reason string) {
	t.Helper()
	if got.Verdict != verdict || !strings.Contains(got.Reason, reason) {
		t.Errorf("got %s: %s\nwant %s: ...%s...", got.Verdict, got.Reason, verdict, reason)
	}
}

// action is a step written in a test.
type action struct {
	do func(context.Context, *step.Arm) error
}

func (a *action) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	return []string{"something"}, a.do(ctx, arm)
}

// together runs subtests at once, however few the cores: they mostly wait.
func together[C any](t *testing.T, cases map[string]C, test func(*testing.T, C)) {
	var running errgroup.Group
	running.SetLimit(12)
	for name, c := range cases {
		running.Go(func() error {
			t.Run(name, func(t *testing.T) { test(t, c) })
			return nil
		})
	}
	_ = running.Wait() // the subtests report for themselves
}
