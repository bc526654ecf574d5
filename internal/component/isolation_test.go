package component_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/component"
	"github.com/relapse/relapse/internal/kube/poll"
	"github.com/relapse/relapse/internal/testenv/componenttest"
)

func TestAnAzureProgramIsLedToTheEmulatorAlone(t *testing.T) {
	t.Setenv("AZURE_CLIENT_ID", "the user's")
	dir := folder(t, map[string]string{"run.sh": `env >env.part; mv env.part env; exec sleep 600`})
	site := componenttest.Site(t, plane)
	site.Env = []string{"AZURE_CONFIG_DIR=the arm's"}
	spec := componenttest.Declare(t, dir, `{name: provider, command: [sh, run.sh]}`)
	spec.Azure = &component.AzureSpec{Config: map[string]any{"cloudProviderBackoff": true}}

	if _, err := componenttest.Try(t, site, spec); err == nil || !strings.Contains(err.Error(), "no Azure emulator") {
		t.Fatalf("without an emulator, got %v", err)
	}
	site.Emulator = &component.Emulator{Endpoint: "https://127.0.0.1:1", CAFile: "ca.pem", Token: "secret"}
	spec.Name = "second"
	instance := componenttest.Start(t, site, spec)
	var seen []byte
	if err := poll.Until(t.Context(), 20*time.Millisecond, time.Minute, func(context.Context) (err error) {
		seen, err = os.ReadFile(filepath.Join(dir, "env"))
		return err
	}); err != nil {
		t.Fatal(err)
	}
	env := map[string]string{}
	for line := range strings.Lines(string(seen)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		env[name] = value
	}
	if env["AZURE_CLIENT_ID"]+env["AZURE_CONFIG_DIR"] != "" || env["HOME"] != instance.Program.Dir || env["SSL_CERT_FILE"] != "ca.pem" {
		t.Errorf("the environment is %v", env)
	}

	// Without any one of these, the real programs turn to public Azure, Entra ID or instance metadata.
	for variable, want := range map[string]map[string]any{
		"AZURE_CREDENTIAL_FILE": {
			"cloud": "AzureStackCloud", "tenantId": "adfs", "aadClientSecret": "secret", "resourceManagerEndpoint": nil,
			"useInstanceMetadata": false, "useManagedIdentityExtension": false, "cloudProviderBackoff": true,
		},
		"AZURE_ENVIRONMENT_FILEPATH": {
			"resourceManagerEndpoint": "https://127.0.0.1:1/", "activeDirectoryEndpoint": "https://127.0.0.1:1/", "tokenAudience": "https://127.0.0.1:1/",
		},
	} {
		var got map[string]any
		if err := json.Unmarshal(must(os.ReadFile(env[variable])), &got); err != nil {
			t.Fatal(err)
		}
		for key, value := range want {
			if got[key] != value {
				t.Errorf("%s has %s: %v, want %v", variable, key, got[key], value)
			}
		}
	}

	if err := instance.CheckEgress(); err != nil {
		t.Error(err)
	}
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the proxy let a request through") }))
	defer elsewhere.Close()
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(must(url.Parse(env["HTTPS_PROXY"])))}}
	must(client.Get(elsewhere.URL)).Body.Close()
	if err := instance.CheckEgress(); err == nil || !strings.Contains(err.Error(), elsewhere.Listener.Addr().String()) {
		t.Errorf("after a request, got %v", err)
	}
}
