package survey

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/relapse/relapse/internal/diagnose/audit"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/diagnose/inventory"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/testenv/planetest"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

const password = "hunter2-hunter2"

// populate makes more pods than fit on a page, each with a password wherever people put one.
func populate(t *testing.T, cluster *kube.Client) (pods int) {
	ctx, core := t.Context(), cluster.Typed.CoreV1()
	must[*corev1.Namespace](t)(core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "app"}}, metav1.CreateOptions{}))
	must[*corev1.ServiceAccount](t)(core.ServiceAccounts("app").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "app"}}, metav1.CreateOptions{}))
	must[*corev1.Secret](t)(core.Secrets("app").Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "app"}, StringData: map[string]string{"password": password},
	}, metav1.CreateOptions{}))
	must[*corev1.Node](t)(core.Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "aks-work-12345678-vmss000000", Labels: map[string]string{"env": "prod"}},
	}, metav1.CreateOptions{}))
	var all errgroup.Group
	all.SetLimit(8)
	for i := range pageSize + 1 {
		all.Go(func() error {
			_, err := core.Pods("app").Create(ctx, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("app-", i), Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: password}},
				Spec: corev1.PodSpec{SchedulerName: "none", ServiceAccountName: "app", Containers: []corev1.Container{{
					Name: "app", Image: "app", Command: []string{password}, Args: []string{password}, Env: []corev1.EnvVar{{Name: "P", Value: password}},
				}}},
			}, metav1.CreateOptions{})
			return err
		})
	}
	if err := all.Wait(); err != nil {
		t.Fatal(err)
	}
	return pageSize + 1
}

func TestAgainstARealServer(t *testing.T) {
	admin := planetest.Start(t).Kube
	pods := populate(t, admin)
	var requests []string
	cluster := must[*kube.Client](t)(admin.Wrapped(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			requests = append(requests, r.Method+" "+r.URL.Path)
			return next.RoundTrip(r)
		})
	}))
	var live inventory.Inventory
	if err := Collect(t.Context(), cluster, nil, &live); err != nil {
		t.Fatal(err)
	}

	t.Run("it pages, and only reads", func(t *testing.T) {
		if len(live.Pods) != pods || len(live.Gaps) > 0 {
			t.Errorf("%d of %d pods, gaps %v", len(live.Pods), pods, live.Gaps)
		}
		all := strings.Join(requests, "\n") + "\n"
		if strings.Count(all, "GET /api/v1/pods\n") != 2 || strings.Count(all, "GET ") != len(requests) || strings.Contains(all, "secrets") {
			t.Errorf("requests:\n%s", all)
		}
	})

	t.Run("a dump reads alike, and holds no password", func(t *testing.T) {
		dir := t.TempDir()
		if err := Dump(t.Context(), cluster, nil, func(name string) (io.WriteCloser, error) { return os.Create(filepath.Join(dir, name)) }); err != nil {
			t.Fatal(err)
		}
		for _, path := range must[[]string](t)(filepath.Glob(filepath.Join(dir, "*"))) {
			if strings.Contains(string(must[[]byte](t)(os.ReadFile(path))), password) {
				t.Errorf("%s holds the password", path)
			}
		}
		var dumped inventory.Inventory
		if faults := dumped.Load(t.Context(), []string{dir}, nil); len(faults)+len(dumped.Gaps) > 0 {
			t.Fatal(faults, dumped.Gaps)
		}
		// The node controller is adding taints all the while.
		if diff := cmp.Diff(live.Storage(), dumped.Storage(), cmpopts.IgnoreTypes(hazards.Source{}, []corev1.Taint{})); diff != "" {
			t.Error(diff)
		}
	})

	t.Run("the reader and the converters agree", func(t *testing.T) {
		nodes := must[*corev1.NodeList](t)(admin.Typed.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{}))
		listed := must[*corev1.PodList](t)(admin.Typed.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{}))
		want := []any{hazards.Each(nodes.Items, hazards.FromNode), hazards.Each(listed.Items, hazards.FromPod)}
		if diff := cmp.Diff(want, []any{live.Nodes, live.Pods}, cmpopts.IgnoreTypes([]corev1.Taint{})); diff != "" {
			t.Error(diff)
		}
	})

	t.Run("what is forbidden is not checked", func(t *testing.T) {
		config := rest.CopyConfig(admin.Config)
		config.Impersonate.UserName = "nobody"
		var inv inventory.Inventory
		if err := Collect(t.Context(), must[*kube.Client](t)(kube.New(config)), nil, &inv); err != nil {
			t.Fatal(err)
		}
		report := audit.Run(&inv, nil)
		asksForNodes := slices.ContainsFunc(report.NotChecked, func(u audit.Unchecked) bool {
			return u.Rule == audit.PoolNodeDrift && strings.Contains(u.Supply, "permission to list nodes")
		})
		if !asksForNodes || report.ExitCode(false) != audit.ExitNoVerdict {
			t.Errorf("exit %d, not checked: %+v", report.ExitCode(false), report.NotChecked)
		}
	})
}
