package azure

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/relapse/relapse/internal/text/nested"
)

// OpenSubscription is Open for settings that may name no subscription. Azure's
// then comes from AZURE_SUBSCRIPTION_ID, and is never guessed. Any other
// endpoint is asked, and must have just one.
func OpenSubscription(ctx context.Context, s Settings) (*Client, error) {
	if s.Token == "" {
		s.Subscription = cmp.Or(s.Subscription, os.Getenv("AZURE_SUBSCRIPTION_ID"))
	}
	if _, isAzure, _ := s.cloud(); isAzure || s.Subscription != "" {
		return Open(ctx, s)
	}
	asking := s
	asking.Subscription, asking.Cluster = "unknown", ""
	c, err := Open(ctx, asking)
	if err != nil {
		return nil, err
	}
	defer c.CloseIdle()
	found, err := c.ListPath(ctx, "/subscriptions?api-version=2022-12-01")
	if err != nil {
		return nil, fmt.Errorf("no subscription is given, and %s lists none: %w", c.Endpoint(), err)
	}
	if len(found) == 1 {
		s.Subscription = nested.Text(found[0], "subscriptionId")
	}
	return Open(ctx, s)
}
