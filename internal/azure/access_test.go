package azure

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

// shortTokens numbers its tokens for the cluster. The first is about to expire.
type shortTokens struct{ issued int }

func (c *shortTokens) GetToken(_ context.Context, o policy.TokenRequestOptions) (azcore.AccessToken, error) {
	if o.Scopes[0] != "server-app/.default" {
		return azcore.AccessToken{Token: "for-arm", ExpiresOn: time.Now().Add(time.Hour)}, nil
	}
	c.issued++
	return azcore.AccessToken{Token: fmt.Sprint("entra-", c.issued), ExpiresOn: time.Now().Add(time.Duration(c.issued-1) * time.Hour)}, nil
}

func TestAccessToAnEntraClusterNeedsNoKubelogin(t *testing.T) {
	var bearers []string
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/listClusterUserCredential") {
			bearers = append(bearers, r.Header.Get("Authorization"))
			fmt.Fprint(w, "{}")
			return
		}
		kubeconfig := fmt.Appendf(nil, `{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: "https://%s", insecure-skip-tls-verify: true}}],
  users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: kubelogin, args: [get-token, --server-id, server-app, --login, devicecode]}}}]}`, r.Host)
		_ = json.NewEncoder(w).Encode(map[string]any{"kubeconfigs": []any{map[string]any{"value": append([]byte("---\n"), kubeconfig...)}}})
	}))
	defer server.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	c, err := Open(t.Context(), Settings{Endpoint: server.URL, Token: "replaced", CAPEM: ca, Subscription: "s"})
	if err != nil {
		t.Fatal(err)
	}
	c.Credential, c.ResourceGroup, c.Cluster = cached(&shortTokens{}), "g", "c"

	var concealed []string
	access, err := c.Access(t.Context(), func(secret string) { concealed = append(concealed, secret) })
	if err != nil {
		t.Fatal(err)
	}
	for range 3 {
		if _, err := access.Kube.Typed.Discovery().ServerVersion(); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(bearers, []string{"Bearer entra-1", "Bearer entra-2", "Bearer entra-2"}) || !slices.Equal(concealed, []string{"entra-1", "entra-2"}) {
		t.Errorf("sent %q and concealed %q", bearers, concealed)
	}
	if kubeconfig, err := access.Kubeconfig(t.Context()); err != nil || !strings.Contains(string(kubeconfig), "token: entra-2") || strings.Contains(string(kubeconfig), "kubelogin") {
		t.Errorf("got %v and\n%s", err, kubeconfig)
	}
}
