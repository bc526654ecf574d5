package azure

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

// errNoToken marks a failure of the credential itself, which ARM never hears of.
var errNoToken = errors.New("no Azure token")

// tokenCache is shared by all of a client's pipelines. Each would ask for a token
// of its own, and the az credential starts a process for every one.
type tokenCache struct {
	credential azcore.TokenCredential

	mu     sync.Mutex
	tokens map[string]azcore.AccessToken
}

func cached(credential azcore.TokenCredential) *tokenCache {
	return &tokenCache{credential: credential, tokens: map[string]azcore.AccessToken{}}
}

func (c *tokenCache) GetToken(ctx context.Context, o policy.TokenRequestOptions) (azcore.AccessToken, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := fmt.Sprint(o.TenantID, o.Scopes)
	// Claims mean that ARM has turned the last token down.
	if token := c.tokens[key]; o.Claims == "" && time.Until(token.ExpiresOn) > 4*time.Minute {
		return token, nil
	}
	token, err := c.credential.GetToken(ctx, o)
	if err != nil {
		return token, fmt.Errorf("%w: %w", errNoToken, err)
	}
	c.tokens[key] = token
	return token, nil
}

type fixedToken string

func (t fixedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(t), ExpiresOn: time.Now().Add(time.Hour)}, nil
}
