package apiproxy_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/component/controlplane"
	"github.com/relapse/relapse/internal/kube/poll"
	"github.com/relapse/relapse/internal/testenv/planetest"
)

var plane *controlplane.Plane

func TestMain(m *testing.M) { planetest.Main(m, &plane) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is a namespace, and its ConfigMaps both through a proxy and around it.
type rig struct {
	*apiproxy.Proxy
	config          *rest.Config
	namespace       string
	proxied, direct typedcorev1.ConfigMapInterface
	crashes         atomic.Int32

	mu      sync.Mutex
	records []apiproxy.Record
}

func newRig(t *testing.T, encoding string) *rig {
	r := &rig{namespace: "proxy-" + rand.String(8)}
	must(plane.Kube.Typed.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.namespace}}, metav1.CreateOptions{}))
	kubeconfig := must(clientcmd.Load(plane.Kubeconfig))
	r.Proxy = must(apiproxy.Start(kubeconfig, apiproxy.Options{Crash: func() { r.crashes.Add(1) }, Record: func(record apiproxy.Record) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.records = append(r.records, record)
	}}))
	t.Cleanup(func() { _ = r.Close() })
	r.config = must(clientcmd.NewDefaultClientConfig(*r.Redirect(kubeconfig), nil).ClientConfig())
	r.config.ContentType, r.config.QPS = encoding, -1
	r.proxied = kubernetes.NewForConfigOrDie(r.config).CoreV1().ConfigMaps(r.namespace)
	r.direct = plane.Kube.Typed.CoreV1().ConfigMaps(r.namespace)
	return r
}

func inBothEncodings(t *testing.T, test func(*testing.T, *rig)) {
	for name, encoding := range map[string]string{"json": runtime.ContentTypeJSON, "protobuf": runtime.ContentTypeProtobuf} {
		t.Run(name, func(t *testing.T) { test(t, newRig(t, encoding)) })
	}
}

func configMap(name, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"test": "true"}}, Data: map[string]string{"value": value}}
}

func (r *rig) create(ctx context.Context, name string) error {
	_, err := r.proxied.Create(ctx, configMap(name, "1"), metav1.CreateOptions{})
	return err
}

func (r *rig) apply(ctx context.Context, name, value string) error {
	_, err := r.proxied.Apply(ctx, corev1apply.ConfigMap(name, r.namespace).WithData(map[string]string{"value": value}), metav1.ApplyOptions{FieldManager: "test"})
	return err
}

func (r *rig) exists(t *testing.T, name string) bool {
	_, err := r.direct.Get(t.Context(), name, metav1.GetOptions{})
	return err == nil
}

func await(t *testing.T, what string, is func() bool) {
	t.Helper()
	err := poll.Until(t.Context(), 5*time.Millisecond, time.Minute, func(context.Context) error {
		if !is() {
			return errors.New("not yet")
		}
		return nil
	})
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}

func awaitHit(t *testing.T, in *apiproxy.Injection) {
	t.Helper()
	await(t, "a hit", func() bool { hits, _ := in.Hits(); return hits > 0 })
}

func code(err error) int {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return int(status.ErrStatus.Code)
	}
	return 0
}

func TestEachClientKeepsItsIdentity(t *testing.T) {
	r, ctx := newRig(t, runtime.ContentTypeJSON), t.Context()
	accounts := plane.Kube.Typed.CoreV1().ServiceAccounts(r.namespace)
	must(accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "weak"}}, metav1.CreateOptions{}))
	list := func(token string) error {
		config := rest.AnonymousClientConfig(r.config)
		config.BearerToken = token
		_, err := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(r.namespace).List(ctx, metav1.ListOptions{})
		return err
	}
	token := must(accounts.CreateToken(ctx, "weak", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})).Status.Token
	if own, weak, none := r.create(ctx, "a"), list(token), list(""); own != nil || !apierrors.IsForbidden(weak) || !apierrors.IsUnauthorized(none) {
		t.Errorf("with the certificate: %v\nwith a token: %v\nwith neither: %v", own, weak, none)
	}
}

func TestFaultsOnRequests(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, r *rig) {
		ctx := t.Context()
		r.Inject(apiproxy.Fault{Kind: apiproxy.Fail, ObjectName: "refused", Status: http.StatusInternalServerError})
		if err := r.create(ctx, "refused"); code(err) != http.StatusInternalServerError || r.exists(t, "refused") {
			t.Errorf("fail: %v", err)
		}

		r.Inject(apiproxy.Fault{Name: "lost", Kind: apiproxy.LoseReply, Resource: "configmaps", Verb: apiproxy.Create, Skip: 1, Count: 1})
		codes := []int{code(r.create(ctx, "a")), code(r.create(ctx, "a")), code(r.apply(ctx, "b", "1")), code(r.create(ctx, "c"))}
		if !slices.Equal(codes, []int{0, http.StatusConflict, http.StatusGatewayTimeout, 0}) || !r.exists(t, "b") {
			t.Errorf("loseReply: %v", codes)
		}
		if i := slices.IndexFunc(r.records, func(r apiproxy.Record) bool { return r.Fault == "lost" }); i < 0 || r.records[i].String() != "create configmaps b" || r.records[i].UID == "" {
			t.Errorf("the trace: %+v", r.records)
		}

		// Only a dry run can tell these applies apart before they are made.
		refuseCreates := r.Inject(apiproxy.Fault{Kind: apiproxy.Fail, Verb: apiproxy.Create, Status: http.StatusServiceUnavailable})
		if update, create := r.apply(ctx, "b", "2"), r.apply(ctx, "d", "1"); update != nil || code(create) != http.StatusServiceUnavailable || r.exists(t, "d") {
			t.Errorf("an apply that updates: %v; one that creates: %v", update, create)
		}
		refuseCreates.End()

		value := func(o map[string]any) any { return o["data"].(map[string]any)["value"] }
		r.Inject(apiproxy.Fault{Kind: apiproxy.Crash, ObjectName: "b", When: func(_ context.Context, object, previous map[string]any) (bool, error) {
			return value(previous) == "3" && value(object) == "4", nil
		}})
		if spared, hit := r.apply(ctx, "b", "3"), r.apply(ctx, "b", "4"); spared != nil || hit == nil || r.crashes.Load() != 1 {
			t.Errorf("crash: %v, then %v, and %d crashes", spared, hit, r.crashes.Load())
		}
		if got := must(r.direct.Get(ctx, "b", metav1.GetOptions{})).Data["value"]; got != "4" {
			t.Errorf("the write before the crash left %s", got)
		}
	})
}

func TestTheRecordSaysWhichWritesOfADeletionChangeAnything(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, r *rig) {
		ctx, proxied := t.Context(), kubernetes.NewForConfigOrDie(r.config).CoreV1().Services(r.namespace)
		must(proxied.Create(ctx, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: "a", Finalizers: []string{"example.com/ours", "example.com/theirs"}},
			Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone},
		}, metav1.CreateOptions{}))
		first := proxied.Delete(ctx, "a", metav1.DeleteOptions{})
		must(plane.Kube.Typed.CoreV1().Services(r.namespace).Patch(ctx, "a", types.MergePatchType, []byte(`{"metadata":{"finalizers":["example.com/ours"]}}`), metav1.PatchOptions{}))
		if err := errors.Join(first, proxied.Delete(ctx, "a", metav1.DeleteOptions{})); err != nil {
			t.Fatal(err)
		}
		must(proxied.Patch(ctx, "a", types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}))

		var unchanged []bool
		for _, record := range r.records {
			unchanged = append(unchanged, record.Unchanged)
		}
		if want := []bool{false, false, true, false}; !slices.Equal(unchanged, want) {
			t.Errorf("create, delete, delete again and remove the last finalizer: unchanged is %v, want %v", unchanged, want)
		}
	})
}

func TestWhatIsHeldGoesOnWhenTheFaultEnds(t *testing.T) {
	r := newRig(t, runtime.ContentTypeProtobuf)
	for name, c := range map[string]struct {
		kind       apiproxy.Kind
		madeAtOnce bool
	}{"held": {apiproxy.HoldWrite, false}, "delayed": {apiproxy.Delay, true}} {
		in, answered := r.Inject(apiproxy.Fault{Kind: c.kind}), make(chan error, 1)
		go func() { answered <- r.create(t.Context(), name) }()
		if awaitHit(t, in); r.exists(t, name) != c.madeAtOnce || len(answered) > 0 {
			t.Errorf("%s: made: %t, answered: %t", c.kind, r.exists(t, name), len(answered) > 0)
		}
		if in.End(); <-answered != nil || !r.exists(t, name) {
			t.Errorf("%s: the write did not go through afterwards", c.kind)
		}
	}
}

func TestAnOutageCutsWatchesAndRefusesRequests(t *testing.T) {
	r := newRig(t, runtime.ContentTypeProtobuf)
	watch := must(r.proxied.Watch(t.Context(), metav1.ListOptions{LabelSelector: "test"}))
	outage := r.Inject(apiproxy.Fault{Kind: apiproxy.Outage})
	for range watch.ResultChan() {
		// Only its end is of interest.
	}
	if awaitHit(t, outage); r.create(t.Context(), "a") == nil || r.exists(t, "a") {
		t.Error("a write went through the outage")
	}
	outage.End()
	await(t, "a write after the outage", func() bool { return r.create(t.Context(), "a") == nil })
	await(t, "rest", func() bool { return r.Activity() == apiproxy.Activity{} })
}
