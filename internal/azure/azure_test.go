package azure

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/relapse/relapse/internal/text/nested"
)

const group = "/subscriptions/s/resourceGroups/MC"

// serve returns a client bound to a cluster on a server with these further routes.
func serve(t *testing.T, routes map[string]http.HandlerFunc) *Client {
	t.Helper()
	mux := http.NewServeMux()
	mux.Handle("/subscriptions/s/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/c", answer(200, `{"location": "uksouth", "properties": {"nodeResourceGroup": "MC"}}`))
	for pattern, handler := range routes {
		mux.Handle(pattern, handler)
	}
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	c, err := Open(t.Context(), Settings{Endpoint: server.URL + "/", Token: "token", CAPEM: ca, Subscription: "s", ResourceGroup: "g", Cluster: "c"})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// answer writes $SELF as the server's own URL.
func answer(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for header := range slices.Chunk(headers, 2) {
			w.Header().Set(header[0], strings.ReplaceAll(header[1], "$SELF", "https://"+r.Host))
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, strings.ReplaceAll(body, "$SELF", "https://"+r.Host))
	}
}

// These stop short of Open, which would go on to the credential chain.
func TestSettings(t *testing.T) {
	const local = "https://127.0.0.1:1"
	for want, s := range map[string]Settings{
		"no subscription":          {Endpoint: local, Token: "t"},
		"gets no Azure credential": {Endpoint: local, Subscription: "s"},
		"need an endpoint":         {Token: "t", Subscription: "s"},
		"not an https URL":         {Endpoint: "http://127.0.0.1:1", Token: "t", Subscription: "s"},
		"unknown cloud":            {Cloud: "Mars", Subscription: "s"},
		"has no resource group":    {Endpoint: local, Token: "t", Subscription: "s", Cluster: "c"},
		"no PEM certificate":       {Endpoint: local, Token: "t", Subscription: "s", CAPEM: []byte("no")},
	} {
		if _, err := s.client(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := Open(t.Context(), Settings{Endpoint: local, Token: "t"}); !errors.Is(err, ErrSettings) {
		t.Errorf("got %v, want ErrSettings", err)
	}
}

func TestListIsWholeOrFails(t *testing.T) {
	const disks = group + "/providers/Microsoft.Compute/disks"
	for _, test := range []struct{ link, want string }{
		{"$SELF/empty?api-version=1", "[a b]"},
		{"$SELF/denied?api-version=1", "AuthorizationFailed"},
		{"$SELF/circle?api-version=1", "circle"},
		{"https://127.0.0.1:1/empty", "is not at"},
	} {
		c := serve(t, map[string]http.HandlerFunc{
			disks:     answer(200, `{"value": [{"name": "a"}], "nextLink": "`+test.link+`"}`),
			"/empty":  answer(200, `{"value": [], "nextLink": "$SELF/last?api-version=1"}`),
			"/last":   answer(200, `{"value": [{"name": "b"}], "nextLink": null}`),
			"/circle": answer(200, `{"value": [], "nextLink": "$SELF/circle?api-version=1"}`),
			"/denied": answer(403, `{"error": {"code": "AuthorizationFailed"}}`),
		})
		found, err := c.List(t.Context(), "microsoft.compute/DISKS")
		var names []string
		for _, disk := range found {
			names = append(names, nested.Text(disk, "name"))
		}
		if got := fmt.Sprint(names, err); !strings.Contains(got, test.want) || err != nil && found != nil {
			t.Errorf("link %s gave %s, want %s", test.link, got, test.want)
		}
	}
}

func TestDoWaitsAndExplains(t *testing.T) {
	var polls atomic.Int32
	const network = group + "/providers/Microsoft.Network/virtualNetworks/n"
	c := serve(t, map[string]http.HandlerFunc{
		"PUT " + network: answer(201, `{"properties": {"provisioningState": "Updating"}}`, "Azure-AsyncOperation", "$SELF/operation"),
		"/operation": func(w http.ResponseWriter, r *http.Request) {
			body := `{"status": "InProgress"}`
			if polls.Add(1) == 3 {
				body = `{"status": "Failed", "error": {"code": "DeploymentFailed", "message": "It\nfailed.", "details": [{"code": "InUse", "message": "Subnet a."}]}}`
			}
			answer(200, body, "x-ms-correlation-request-id", "42")(w, r)
		},
		"DELETE " + network: answer(409, `{"code": "Flat", "message": "As AKS writes it."}`),
	})
	var calls []string
	c = c.Observed(func(method, _ string, status int) { calls = append(calls, fmt.Sprint(method, status)) })

	_, err := c.Do(t.Context(), http.MethodPut, network, map[string]any{})
	err = Explain(fmt.Errorf("scale: %w", err))
	if want := "scale: DeploymentFailed: It failed.; InUse: Subnet a. (correlation id 42)"; err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
	if got := fmt.Sprint(Codes(err), calls); got != "[DeploymentFailed InUse] [PUT201 GET200 GET200 GET200]" {
		t.Errorf("codes and calls are %s", got)
	}
	if _, err = c.Do(t.Context(), http.MethodDelete, network, nil); fmt.Sprint(err) != "Flat: As AKS writes it. (HTTP 409)" || Code(err) != "Flat" {
		t.Errorf("a flat error reads %q", err)
	}
	for _, path := range []string{"https://127.0.0.1:1/x", "//127.0.0.1:1/x", "subscriptions/s"} {
		if _, err := c.Do(t.Context(), http.MethodGet, path, nil); err == nil || !strings.Contains(err.Error(), "not an ARM path") {
			t.Errorf("%s gave %v", path, err)
		}
	}
}

func TestInstanceNames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		set, id := rapid.StringMatching(`aks-[a-z]{1,12}-\d{8}-vmss`).Draw(t, "set"), rapid.IntRange(0, 1<<30).Draw(t, "id")
		want := Instance{"s", "MC_g", set, fmt.Sprint(id)}
		managedBy := strings.TrimSuffix(want.Path(), want.ID) + set + "_" + want.ID
		for _, form := range []string{want.Path(), "azure://" + strings.ToLower(want.Path()), managedBy} {
			if got, err := ParseInstance(form); err != nil || !strings.EqualFold(got.Path(), want.Path()) {
				t.Fatalf("%s gave %v, %v", form, got, err)
			}
		}
	})
	if _, err := ParseInstance("azure://" + group + "/providers/Microsoft.Compute/virtualMachines/vm_1"); err == nil {
		t.Error("a lone machine passed for an instance")
	}
}
