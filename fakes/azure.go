// Package fakes is an Azure that runs on a laptop: an emulator of Azure
// Resource Manager that the unmodified SDK and CLI talk to.
package fakes

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/relapse/relapse/fakes/internal/azcli"
	"github.com/relapse/relapse/fakes/internal/emulator"
	"github.com/relapse/relapse/internal/component/pki"
	"github.com/relapse/relapse/internal/target/world"
)

// Options shapes an emulator. The zero value gives ARM with no Kubernetes behind it.
type Options struct {
	// StartCluster starts the Kubernetes of a new managed cluster. ctx covers
	// only the start: the cluster runs until its Stop.
	StartCluster func(ctx context.Context, spec ClusterSpec) (Cluster, error)
	// KubernetesVersion is for clusters that ask for none, such as "1.34.3".
	KubernetesVersion string
	// Seed decides generated names, and what faults with a probability hit.
	Seed int64
	// OnRequest is told of every request, from many goroutines.
	OnRequest func(Request)
	// PageSize is the most items in one page of a list. The default is 100.
	PageSize int
	// DrainTimeout is how long an upgrade waits for a pod to leave a node, or for a
	// node to be Ready, before it fails. The default is 10 s, where AKS's is 30 min.
	DrainTimeout time.Duration

	// Listeners are served as well as loopback, and closed with the emulator.
	Listeners []net.Listener
	// Hosts are further names and addresses for the certificate.
	Hosts []string
}

// Cluster is the Kubernetes behind a managed cluster. The emulator decides
// which machines exist and what they are told; the Cluster runs them.
//
// It may have two more methods. PowerOff(ctx, name) error stops a machine and
// leaves its Node. SpareMachines() int bounds the surge of an upgrade.
type Cluster = emulator.Cluster

// ClusterSpec is the managed cluster that a Cluster is started for.
type ClusterSpec = emulator.ClusterSpec

// Machine is what a scale set instance tells its kubelet.
type Machine = emulator.Machine

// Request is one that the emulator has answered.
type Request = emulator.Request

// Azure is a running emulator.
type Azure struct {
	endpoint, token string
	ca              *pki.CA
	emulator        *emulator.Server
	server          *http.Server
	transport       *http.Transport
}

// NewAzure starts an emulator on a free loopback port. The caller must close it.
func NewAzure(o Options) (*Azure, error) {
	config, err := o.config()
	if err != nil {
		return nil, err
	}
	ca, err := pki.NewCA("relapse ARM emulator")
	if err != nil {
		return nil, err
	}
	pair, err := ca.Server(o.Hosts...)
	if err != nil {
		return nil, err
	}
	loopback, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	a := &Azure{
		endpoint: "https://" + loopback.Addr().String(), token: config.Token, ca: ca, emulator: emulator.New(config),
		transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool()}, MaxIdleConnsPerHost: 16},
	}
	// A client that hangs up in mid-handshake is no news for the user's terminal.
	a.server = &http.Server{Handler: a.emulator, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	for _, listener := range append([]net.Listener{loopback}, o.Listeners...) {
		secured := tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair.TLS}})
		go func() { _ = a.server.Serve(secured) }() // it ends with Close
	}
	return a, nil
}

func (o Options) config() (emulator.Config, error) {
	config := emulator.Config{
		Token: "relapse-" + rand.Text(), Seed: o.Seed, PageSize: cmp.Or(o.PageSize, 100),
		KubernetesVersion: strings.TrimPrefix(cmp.Or(o.KubernetesVersion, world.DefaultKubernetesVersion), "v"),
		StartCluster:      o.StartCluster, OnRequest: o.OnRequest, DrainTimeout: cmp.Or(o.DrainTimeout, 10*time.Second),
	}
	if !regexp.MustCompile(`^1\.\d+\.\d+$`).MatchString(config.KubernetesVersion) {
		return config, fmt.Errorf("%q is not a full Kubernetes version, such as %s", o.KubernetesVersion, world.DefaultKubernetesVersion)
	}
	if o.PageSize < 0 {
		return config, fmt.Errorf("the page size %d is negative", o.PageSize)
	}
	if o.DrainTimeout < 0 {
		return config, fmt.Errorf("the drain timeout %s is negative", o.DrainTimeout)
	}
	return config, nil
}

// Endpoint is the URL of ARM and of the sign-in authority.
func (a *Azure) Endpoint() string { return a.endpoint }

// CA is the certificate, in PEM, that vouches for the endpoint.
func (a *Azure) CA() []byte { return a.ca.CertPEM }

// Token is the bearer token, and also the client secret of every service principal.
func (a *Azure) Token() string { return a.token }

// Subscription is the id of the subscription that the emulator lists.
func (a *Azure) Subscription() string { return emulator.Subscription }

// ClientOptions points any client of the Azure SDK at the emulator.
func (a *Azure) ClientOptions() *arm.ClientOptions {
	return &arm.ClientOptions{
		DisableRPRegistration: true,
		ClientOptions: policy.ClientOptions{
			Transport: &http.Client{Transport: a.transport},
			Cloud: cloud.Configuration{
				ActiveDirectoryAuthorityHost: a.endpoint,
				Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
					cloud.ResourceManager: {Endpoint: a.endpoint, Audience: a.endpoint},
				},
			},
		},
	}
}

// Credential gives the token to clients of the Azure SDK.
func (a *Azure) Credential() azcore.TokenCredential { return credential(a.token) }

type credential string

func (c credential) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(c), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

// ConfigureCLI writes a private, signed-in configuration for az into dir, with
// the CA as ca.pem. It returns the environment that selects it, as NAME=value.
func (a *Azure) ConfigureCLI(dir string) ([]string, error) {
	return azcli.Configure(dir, azcli.Cloud{Endpoint: a.endpoint, Token: a.token, Subscription: a.Subscription(), CA: a.CA()})
}

// Close stops the emulator and its clusters.
func (a *Azure) Close(ctx context.Context) error {
	a.transport.CloseIdleConnections()
	return errors.Join(a.server.Close(), a.emulator.Close(ctx))
}
