package azure

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/relapse/relapse/internal/kube"
)

// Access is the way into a managed cluster.
type Access struct {
	Kube *kube.Client

	config *clientcmdapi.Config
	// entra is nil for a cluster with local accounts.
	entra *entraTokens
}

// Access asks ARM for the cluster's user credentials, and tells conceal of each
// secret. An Entra cluster gets tokens from the client's own credential, so
// nobody needs kubelogin or is asked to sign in.
func (c *Client) Access(ctx context.Context, conceal func(string)) (*Access, error) {
	clusters, err := armcontainerservice.NewManagedClustersClient(c.Subscription, c.Credential, c.Options)
	if err != nil {
		return nil, err
	}
	listed, err := clusters.ListClusterUserCredentials(ctx, c.ResourceGroup, c.Cluster, nil)
	if err != nil {
		return nil, fmt.Errorf("get the credentials of cluster %s: %w", c.Cluster, Explain(err))
	}
	if len(listed.Kubeconfigs) == 0 {
		return nil, fmt.Errorf("ARM has no kubeconfig for cluster %s", c.Cluster)
	}
	a := &Access{}
	if a.config, err = clientcmd.Load(listed.Kubeconfigs[0].Value); err != nil {
		return nil, fmt.Errorf("read the kubeconfig of cluster %s: %w", c.Cluster, err)
	}
	for name, user := range a.config.AuthInfos {
		if audience := entraAudience(user); audience != "" {
			a.entra = &entraTokens{credential: c.Credential, scope: audience + "/.default", conceal: conceal}
			a.config.AuthInfos[name] = clientcmdapi.NewAuthInfo()
		}
	}
	plain, err := clientcmd.Write(*a.config)
	if err != nil {
		return nil, err
	}
	issued, err := kube.ParseContext(plain)
	if err != nil {
		return nil, err
	}
	for _, secret := range issued.Credentials() {
		conceal(secret)
	}
	if a.Kube, err = issued.Connect(); err == nil && a.entra != nil {
		a.Kube, err = a.Kube.Wrapped(func(next http.RoundTripper) http.RoundTripper { return entraTransport{a.entra, next} })
	}
	return a, err
}

// entraAudience returns the id of the application that stands for the API server.
func entraAudience(user *clientcmdapi.AuthInfo) string {
	if user.AuthProvider != nil {
		return user.AuthProvider.Config["apiserver-id"]
	}
	if user.Exec != nil {
		if i := slices.Index(user.Exec.Args, "--server-id"); i >= 0 && i+1 < len(user.Exec.Args) {
			return user.Exec.Args[i+1]
		}
	}
	return ""
}

// Kubeconfig is for other programs. With Entra it holds a token, which expires.
func (a *Access) Kubeconfig(ctx context.Context) ([]byte, error) {
	config := a.config.DeepCopy()
	if a.entra != nil {
		token, err := a.entra.get(ctx)
		if err != nil {
			return nil, err
		}
		for _, user := range config.AuthInfos {
			user.Token = token
		}
	}
	return clientcmd.Write(*config)
}

// entraTokens are those for the API server. Each is concealed before its first use.
type entraTokens struct {
	credential azcore.TokenCredential
	scope      string
	conceal    func(string)

	mu   sync.Mutex
	last string
}

func (e *entraTokens) get(ctx context.Context) (string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	token, err := e.credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{e.scope}})
	if err != nil {
		return "", fmt.Errorf("get an Entra token for the cluster: %w", err)
	}
	if token.Token != e.last {
		e.conceal(token.Token)
		e.last = token.Token
	}
	return token.Token, nil
}

type entraTransport struct {
	tokens *entraTokens
	next   http.RoundTripper
}

func (t entraTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	// A step may have given its client a token of its own.
	if req.Header.Get("Authorization") == "" {
		token, err := t.tokens.get(req.Context())
		if err != nil {
			return nil, err
		}
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return t.next.RoundTrip(req)
}
