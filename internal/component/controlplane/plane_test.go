package controlplane_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/relapse/relapse/internal/component/controlplane"
	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/testenv/planetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t *testing.T, try func(context.Context) error) {
	t.Helper()
	var last error
	if wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		last = try(t.Context())
		return last == nil, nil
	}) != nil {
		t.Fatal(last)
	}
}

// The subtests share one plane, and the last of them end it.
func TestPlane(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	failures := make(chan error, 3)
	p := planetest.StartWith(t, controlplane.Options{AdminToken: "open-sesame", Fail: func(err error) { failures <- err }})
	core := p.Kube.Typed.CoreV1()

	t.Run("every listener is on loopback and wants credentials", func(t *testing.T) {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(p.Kube.Config.CAData)
		stranger := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, DisableKeepAlives: true}}
		ports := listeners(t)
		if len(ports) != 5 {
			t.Errorf("want etcd, the egress proxy and three programs, got %v", ports)
		}
		for _, port := range ports {
			// Where TLS wants a certificate, there is no answer at all.
			if response, err := stranger.Get(fmt.Sprintf("https://127.0.0.1:%d/healthz", port)); err == nil {
				response.Body.Close()
				if response.StatusCode != http.StatusUnauthorized && response.StatusCode != http.StatusForbidden {
					t.Errorf("port %d answers a stranger with %s", port, response.Status)
				}
			}
		}
	})

	t.Run("only the administrator's token is taken", func(t *testing.T) {
		for token, works := range map[string]bool{"open-sesame": true, "guess": false} {
			config := rest.AnonymousClientConfig(p.Kube.Config)
			config.BearerToken = token
			if _, err := must(kube.New(config)).Typed.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{}); (err == nil) != works {
				t.Errorf("%s: got %v", token, err)
			}
		}
	})

	t.Run("a webhook knows the API server by its certificate", func(t *testing.T) {
		listener := must(p.Listen(t.Context()))
		var callers sync.Map
		server := http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			callers.Store(r.TLS.PeerCertificates[0].Subject.CommonName, true)
		})}
		go server.Serve(tls.NewListener(listener, listener.TLS)) //nolint:errcheck // it ends with Close
		defer server.Close()
		write := intercept(t, p, registrationv1.WebhookClientConfig{URL: &listener.URL, CABundle: listener.CABundle})
		eventually(t, func(ctx context.Context) error {
			err := write(ctx)
			if _, called := callers.Load("kube-apiserver"); !called {
				return fmt.Errorf("the webhook was not called: %w", err)
			}
			return nil
		})
	})

	t.Run("a Service beyond loopback is never dialled", func(t *testing.T) {
		// 0.0.0.0 is not loopback, yet a call that slipped through would end at our own port.
		listener := must(p.Listen(t.Context()))
		defer listener.Close()
		must(core.Services("default").Create(t.Context(), &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: "far"},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "0.0.0.0"},
		}, metav1.CreateOptions{}))
		port := int32(listener.Addr().(*net.TCPAddr).Port)
		write := intercept(t, p, registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{Namespace: "default", Name: "far", Port: &port}})
		eventually(t, func(ctx context.Context) error {
			if err := write(ctx); err == nil || !strings.Contains(err.Error(), "no pod network") {
				return fmt.Errorf("got %w", err)
			}
			return nil
		})
	})

	t.Run("a stopped controller has caught up when its start returns", func(t *testing.T) {
		account := func(ctx context.Context) error {
			_, err := core.ServiceAccounts("later").Get(ctx, "default", metav1.GetOptions{})
			return err
		}
		if err := p.Stop(t.Context(), programs.ControllerManager); err != nil {
			t.Fatal(err)
		}
		must(core.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "later"}}, metav1.CreateOptions{}))
		time.Sleep(300 * time.Millisecond) // nothing is to happen, so there is nothing to wait on
		if account(t.Context()) == nil {
			t.Error("the stopped controller manager acted")
		}
		if err := p.Start(t.Context(), programs.ControllerManager); err != nil {
			t.Fatal(err)
		}
		if err := account(t.Context()); err != nil {
			t.Errorf("Start returned before the controller had caught up: %v", err)
		}
		if err := p.Stop(t.Context(), "cluster-api"); err == nil || !strings.Contains(err.Error(), `unknown component "cluster-api"`) {
			t.Errorf("got %v", err)
		}
	})

	t.Run("only an exit that nobody asked for is reported", func(t *testing.T) {
		if err := syscall.Kill(p.APIServerPid(), syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		select {
		case err := <-failures:
			if !strings.HasPrefix(err.Error(), "kube-apiserver exited unexpectedly") {
				t.Errorf("got %v", err)
			}
		case <-time.After(time.Minute):
			t.Error("nothing was reported")
		}
	})

	t.Run("closing leaves nothing", func(t *testing.T) {
		if err := p.Close(); err != nil {
			t.Fatal(err)
		}
		if left := must(os.ReadDir(temp)); len(left) > 0 || len(failures) > 0 {
			t.Errorf("the files %v are left, and %d failures", left, len(failures))
		}
		if ports := listeners(t); len(ports) > 0 {
			t.Errorf("the ports %v are open", ports)
		}
	})
}

func TestAFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	bin, temp := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)
	if err := os.WriteFile(filepath.Join(bin, programs.APIServer), []byte("#!/bin/sh\necho unknown flag; exit 1"), 0o755); err != nil {
		t.Fatal(err)
	}
	if _, err := controlplane.Start(t.Context(), controlplane.Options{Bin: bin}); err == nil || !strings.Contains(err.Error(), "unknown flag") {
		t.Errorf("got %v", err)
	}
	if left := must(os.ReadDir(temp)); len(left) > 0 {
		t.Errorf("the files %v are left", left)
	}
}

// intercept puts a webhook in the way of the write that it returns.
func intercept(t *testing.T, p *controlplane.Plane, client registrationv1.WebhookClientConfig) (write func(context.Context) error) {
	configurations := p.Kube.Typed.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	created := must(configurations.Create(t.Context(), &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "test.example.com", ClientConfig: client, AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone),
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"secrets"}},
			}},
		}},
	}, metav1.CreateOptions{}))
	t.Cleanup(func() { _ = configurations.Delete(context.Background(), created.Name, metav1.DeleteOptions{}) })
	return func(ctx context.Context) error {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}
		_, err := p.Kube.Typed.CoreV1().Secrets("default").Create(ctx, secret, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
}

// listeners returns the TCP ports of this process and its children, and fails
// the test for any that is not on loopback.
func listeners(t *testing.T) (ports []int64) {
	if _, err := os.Stat("/proc/net/tcp"); err != nil {
		t.Skip("listing a process's sockets needs /proc")
	}
	ours := map[string]bool{}
	for _, process := range must(filepath.Glob("/proc/[0-9]*")) {
		status, _ := os.ReadFile(process + "/status")
		if !strings.Contains(string(status), fmt.Sprintf("Pid:\t%d\n", os.Getpid())) { // also matches PPid
			continue
		}
		for _, fd := range must(filepath.Glob(process + "/fd/*")) {
			target, _ := os.Readlink(fd)
			ours[target] = true
		}
	}
	v4, _ := os.ReadFile("/proc/net/tcp")
	v6, _ := os.ReadFile("/proc/net/tcp6")
	for line := range strings.Lines(string(v4) + string(v6)) {
		const listening, loopback = "0A", "0100007F"
		if f := strings.Fields(line); f[3] == listening && ours["socket:["+f[9]+"]"] {
			address, port, _ := strings.Cut(f[1], ":")
			if address != loopback {
				t.Errorf("%s is not on loopback", f[1])
			}
			ports = append(ports, must(strconv.ParseInt(port, 16, 32)))
		}
	}
	return ports
}
