package azure

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
)

// ErrSettings marks settings that cannot work, found before any request.
var ErrSettings = errors.New("bad Azure settings")

// Settings say which ARM to reach, and as whom.
type Settings struct {
	// Endpoint and Token stand in for a cloud's endpoint and the credential chain.
	Endpoint string
	Token    string
	// CAFile or CAPEM holds the certificates that vouch for Endpoint.
	CAFile string
	CAPEM  []byte
	// Cloud is AzureCloud (the default), AzureUSGovernment or AzureChinaCloud.
	Cloud        string
	Subscription string
	// With Cluster set, Open also binds the client.
	ResourceGroup string
	Cluster       string
}

// Open makes a client. It sends nothing unless it has a cluster to bind to.
// Given a token it never touches the credential chain, and the chain's tokens
// never go to an endpoint that is not Azure's.
func Open(ctx context.Context, s Settings) (*Client, error) {
	return open(ctx, s, func(o azcore.ClientOptions) (azcore.TokenCredential, error) {
		return azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{ClientOptions: o})
	})
}

func open(ctx context.Context, s Settings, chain func(azcore.ClientOptions) (azcore.TokenCredential, error)) (*Client, error) {
	c, err := s.client()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSettings, err)
	}
	if c.Credential == nil {
		credential, err := chain(c.Options.ClientOptions)
		if err != nil {
			return nil, fmt.Errorf("find Azure credentials: %w", err)
		}
		c.Credential = cached(credential)
	}
	if s.Cluster == "" {
		c.ResourceGroup = s.ResourceGroup
		return c, nil
	}
	return c.Bind(ctx, s.ResourceGroup, s.Cluster)
}

// client leaves the credential nil where the chain must supply it.
func (s Settings) client() (*Client, error) {
	where, ours, err := s.cloud()
	switch {
	case err != nil:
		return nil, err
	case s.Subscription == "":
		return nil, errors.New("no subscription; give --subscription or set RELAPSE_SUBSCRIPTION")
	case s.Cluster != "" && s.ResourceGroup == "":
		return nil, fmt.Errorf("cluster %s has no resource group; give --resource-group or set RELAPSE_RESOURCE_GROUP", s.Cluster)
	case !ours && s.Token == "":
		return nil, fmt.Errorf("%s is not Azure, so it gets no Azure credential; set RELAPSE_ARM_TOKEN", s.Endpoint)
	case s.Endpoint == "" && (s.Token != "" || s.CAFile != "" || len(s.CAPEM) > 0):
		return nil, errors.New("RELAPSE_ARM_TOKEN and RELAPSE_ARM_CA need an endpoint; give --arm-endpoint, or unset them to use Azure")
	}
	c := &Client{Subscription: s.Subscription, Simulated: !ours, Options: &arm.ClientOptions{DisableRPRegistration: true}}
	c.Options.Cloud = where
	c.Options.Telemetry.ApplicationID = "relapse"
	if s.Token != "" {
		c.Credential = fixedToken(s.Token)
	}
	if c.Simulated {
		// As many tries as on Azure, without the seconds between them.
		c.Options.Retry.RetryDelay = 20 * time.Millisecond
	}
	if s.CAFile != "" || len(s.CAPEM) > 0 {
		if c.Options.Transport, err = s.transport(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// cloud also says whether the endpoint is one of Azure's own.
func (s Settings) cloud() (cloud.Configuration, bool, error) {
	clouds := map[string]cloud.Configuration{
		"azurecloud":        cloud.AzurePublic,
		"azureusgovernment": cloud.AzureGovernment,
		"azurechinacloud":   cloud.AzureChina,
	}
	named, known := clouds[strings.ToLower(cmp.Or(s.Cloud, "AzureCloud"))]
	if !known {
		return named, false, fmt.Errorf("unknown cloud %q; write AzureCloud, AzureUSGovernment or AzureChinaCloud", s.Cloud)
	}
	if s.Endpoint == "" {
		return named, true, nil
	}
	endpoint := strings.TrimRight(s.Endpoint, "/")
	if u, err := url.Parse(endpoint); err != nil || u.Scheme != "https" || u.Host == "" {
		return named, false, fmt.Errorf("the ARM endpoint %q is not an https URL", s.Endpoint)
	}
	for _, c := range clouds {
		if strings.EqualFold(endpoint, strings.TrimRight(c.Services[cloud.ResourceManager].Endpoint, "/")) {
			return c, true, nil
		}
	}
	return cloud.Configuration{
		ActiveDirectoryAuthorityHost: endpoint,
		Services:                     map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: endpoint, Audience: endpoint}},
	}, false, nil
}

func (s Settings) transport() (*http.Client, error) {
	pem := s.CAPEM
	if s.CAFile != "" {
		var err error
		if pem, err = os.ReadFile(s.CAFile); err != nil {
			return nil, fmt.Errorf("read the ARM endpoint's CA: %w", err)
		}
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", cmp.Or(s.CAFile, "the ARM endpoint's CA"))
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	transport.MaxIdleConnsPerHost = 16
	return &http.Client{Transport: transport}, nil
}
