package observe

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/relapse/relapse/internal/component/child"
	"github.com/relapse/relapse/internal/component/port"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/reports"
)

func plainScope() world.Scope {
	return world.Scope{Namespace: "own", Timing: world.Timing{Scale: 1}, Secrets: &redact.Set{}}
}

func startPrometheus(t *testing.T) (address string, process *child.Process) {
	if _, err := exec.LookPath("prometheus"); err != nil {
		t.Skip("prometheus is not on PATH")
	}
	reserved, err := port.Reserve()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { reserved.Release() })
	dir := t.TempDir()
	config := fmt.Sprintf("scrape_configs: [{job_name: self, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", reserved.Address())
	if err := os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o644); err != nil {
		t.Fatal(err)
	}
	process, err = child.Start(child.Spec{Dir: dir, Command: []string{"prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=" + reserved.Address()}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { process.Stop(0) })
	return "http://" + reserved.Address(), process
}

func TestPromQLAgainstPrometheus(t *testing.T) {
	address, prometheus := startPrometheus(t)
	ctx, scope := t.Context(), plainScope()
	wait := func(query, all string, within world.Duration) error {
		_, err := (&Condition{Predicate: Predicate{Of: Selection{PromQL: query, URL: address, Every: "100ms", Timeout: "1m"}, All: all}, Within: within}).Wait(ctx, scope)
		return err
	}
	// The first reads find no server yet.
	if err := wait("up", "size(objects) == 1 && objects[0].labels.job == 'self' && objects[0].value == 1", "2m"); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ query, all, want string }{
		{"1 + 1.5", "objects[0].value == 2.5", ""},
		{`label_replace(up, "a", "x", "", "") or label_replace(up, "a", "X", "", "")`, "objects.map(s, s.labels.a) == ['X', 'x']", ""},
		{"no_such_metric", "size(objects) == 0", ""},
		{"up", "objects.all(s, s.value == 0)", `job="self"}].value is 1`},
		{"0 / 0", "objects[0].value < 0.01", "its CEL failed"},
		{"up{", "true", "the query is refused"},
		{"up[1m]", "true", "gives a matrix"},
	} {
		if err := wait(c.query, c.all, "0s"); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", c.query, err, c.want)
		}
	}

	// No alert firing is not the same as no Prometheus.
	quiet := Predicate{Of: Selection{PromQL: "ALERTS", URL: address}, All: "size(objects) == 0"}
	o, err := Start(ctx, scope, Options{Expect: []Check{{Claim: Claim{Always: &Always{Predicate: valid(t, quiet), For: "0s"}}}, {Claim: Claim{Eventually: &Condition{Predicate: valid(t, quiet), Within: "0s"}}}}})
	if err != nil {
		t.Fatal(err)
	}
	defer o.Close()
	_, err = o.Begin(ctx, func(Check, bool) bool { return true })
	prometheus.Stop(0)
	if err := errors.Join(err, o.StepsEnded(ctx), o.AwaitHold(ctx, Hold{})); err != nil {
		t.Fatal(err)
	}
	for _, got := range o.Outcomes(true) {
		if got.State != reports.StateBlind || !strings.Contains(got.Saw, "its poll of series ALERTS failed") {
			t.Errorf("without Prometheus, got %s: %s", got.State, got.Saw)
		}
	}
}

func TestCredentialsForAServiceAreRefused(t *testing.T) {
	for _, s := range []Selection{
		{HTTP: "http://me:secret@web.svc/"},
		{PromQL: "up", URL: "http://prometheus.monitoring.svc", Headers: map[string]string{"authorization": "Bearer secret"}},
	} {
		if err := fmt.Sprint(s.validateQuestion()); !strings.Contains(err, "passes on no password") || strings.Contains(err, "secret") {
			t.Errorf("got %s", err)
		}
	}
}

func valid(t *testing.T, p Predicate) Predicate {
	if err := p.Validate(); err != nil {
		t.Fatal(err)
	}
	return p
}

// No pod can run in a test, so a stand-in gives the answers of the API server's proxy.
func TestAServiceIsAskedThroughTheAPIServer(t *testing.T) {
	failure := func(code int, message string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(code)
			_, _ = fmt.Fprintf(w, `{"kind": "Status", "status": "Failure", "code": %d, "message": %q}`, code, message)
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/v1/namespaces/own/services/http:web:80/proxy/", func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, r.URL.RequestURI()) })
	mux.HandleFunc("/api/v1/namespaces/shop/services/https:web:8443/proxy/", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "busy", http.StatusServiceUnavailable) })
	mux.Handle("/api/v1/namespaces/own/services/http:empty:80/proxy/", failure(503, "no endpoints available"))
	mux.Handle("/api/v1/namespaces/own/services/http:closed:80/proxy/", failure(403, "cannot get resource"))
	mux.Handle("/api/v1/namespaces/own/services/http:unlucky:80/proxy/", failure(500, "etcdserver: request timed out"))
	server := httptest.NewServer(mux)
	defer server.Close()
	scope := plainScope()
	var err error
	if scope.Kube, err = kube.New(&rest.Config{Host: server.URL}); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for address, want := range map[string]string{
		"http://web.svc/a%2Fb?c=d":                "200 /api/v1/namespaces/own/services/http:web:80/proxy/a%2Fb?c=d",
		"https://web.shop.svc.cluster.local:8443": "503 busy",
		"http://empty.own.svc":                    "0 no endpoints available",
		"http://closed.svc":                       "error: cannot get resource",
		"http://unlucky.svc":                      "blind: the API server: etcdserver",
	} {
		items, err := Selection{HTTP: address}.askHTTP(ctx, scope)
		got := fmt.Sprint("error: ", err)
		if _, blind := errors.AsType[unanswered](err); blind {
			got = fmt.Sprint("blind: ", err)
		} else if err == nil {
			got = fmt.Sprintf("%d %s%s", items[0].Object["status"], items[0].Object["body"], items[0].Object["error"])
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}
