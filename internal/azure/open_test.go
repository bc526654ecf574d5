package azure

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

// offline is both the credential chain and the network of a client.
type offline struct {
	answer http.HandlerFunc
	// refusal, if set, is the credential's answer.
	refusal error

	authority        string
	scopes, requests []string
}

func (o *offline) open(t *testing.T, s Settings) *Client {
	t.Helper()
	s.Subscription = "s"
	c, err := open(t.Context(), s, func(options azcore.ClientOptions) (azcore.TokenCredential, error) {
		o.authority = options.Cloud.ActiveDirectoryAuthorityHost
		return o, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	c.Options.Transport, c.Options.Retry.MaxRetries = o, -1
	return c
}

// client is for tests in which the cloud does not matter.
func (o *offline) client(t *testing.T) *Client {
	c := o.open(t, Settings{Endpoint: "https://127.0.0.1:1", Token: "replaced"})
	c.Credential = cached(o)
	return c
}

func (o *offline) GetToken(_ context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	o.scopes = append(o.scopes, options.Scopes...)
	return azcore.AccessToken{Token: fmt.Sprint("token-", len(o.scopes)), ExpiresOn: time.Now().Add(time.Hour)}, o.refusal
}

func (o *offline) Do(req *http.Request) (*http.Response, error) {
	o.requests = append(o.requests, req.URL.Host+" "+req.Header.Get("Authorization"))
	recorder := httptest.NewRecorder()
	o.answer(recorder, req)
	resp := recorder.Result()
	resp.Request = req
	return resp, nil
}

func TestASovereignCloudHasItsEndpointAuthorityAndAudience(t *testing.T) {
	for _, want := range []struct{ cloud, host, authority, scope string }{
		{"AzureUSGovernment", "management.usgovcloudapi.net", "https://login.microsoftonline.us/", "https://management.core.usgovcloudapi.net//.default"},
		{"azurechinacloud", "management.chinacloudapi.cn", "https://login.chinacloudapi.cn/", "https://management.core.chinacloudapi.cn//.default"},
	} {
		// After a crash, the journal knows the cloud by its endpoint alone.
		for _, s := range []Settings{{Cloud: want.cloud}, {Endpoint: "https://" + want.host}} {
			o := &offline{answer: answer(200, `{"properties": {"provisioningState": "Succeeded"}}`)}
			c := o.open(t, s)
			if err := c.CreateGroup(t.Context(), "g", "there"); err != nil {
				t.Fatal(err)
			}
			if err := c.CreateCluster(t.Context(), NewCluster{Group: "g", Name: "c"}); err != nil {
				t.Fatal(err)
			}
			if c.Simulated || o.authority != want.authority || !slices.Equal(o.scopes, []string{want.scope}) ||
				!slices.Equal(o.requests, slices.Repeat([]string{want.host + " Bearer token-1"}, 2)) {
				t.Errorf("%+v: signed in at %s for %q, and sent %q; simulated: %v", s, o.authority, o.scopes, o.requests, c.Simulated)
			}
		}
	}
}

func TestARevokedTokenIsReplaced(t *testing.T) {
	o := &offline{answer: func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer token-1" {
			answer(401, "", "WWW-Authenticate", `Bearer error="insufficient_claims", claims="e30="`)(w, r)
		}
	}}
	c := o.client(t)
	for range 2 {
		if err := c.CreateGroup(t.Context(), "g", "there"); err != nil {
			t.Fatal(err)
		}
	}
	if len(o.scopes) != 2 || len(o.requests) != 3 {
		t.Errorf("asked for %q, and sent %q", o.scopes, o.requests)
	}
}
