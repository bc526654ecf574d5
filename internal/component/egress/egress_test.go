package egress

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func variable(env []string, name string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func TestRequestsAreRefusedAndRecorded(t *testing.T) {
	proxy, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = proxy.Close() }()
	address, err := url.Parse(variable(proxy.Env(), "HTTPS_PROXY"))
	if err != nil {
		t.Fatal(err)
	}
	// The client connects to the proxy alone, and never looks these names up.
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(address)}}

	for range 2 {
		response, err := client.Get("http://plain.invalid/token?secret=1")
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if response.StatusCode != http.StatusForbidden {
			t.Errorf("a plain request got %s", response.Status)
		}
	}
	if _, err := client.Get("https://tunnel.invalid/"); err == nil || !strings.Contains(err.Error(), "Forbidden") {
		t.Errorf("a tunnel got %v", err)
	}
	if got, want := proxy.Refused(), []string{"plain.invalid", "tunnel.invalid:443"}; !slices.Equal(got, want) {
		t.Errorf("refused %q, want %q", got, want)
	}
	if got := variable(proxy.Env("api.invalid"), "no_proxy"); got != "localhost,127.0.0.1,::1,api.invalid" {
		t.Errorf("no_proxy is %q", got)
	}
}
