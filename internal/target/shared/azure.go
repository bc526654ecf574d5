package shared

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/target/world"
)

// AzureSettings picks out what reaches ARM, short of a cluster.
func AzureSettings(config world.Config) azure.Settings {
	return azure.Settings{
		Endpoint: config.ARMEndpoint, Token: config.ARMToken, CAFile: config.ARMCA,
		Cloud: config.Cloud, Subscription: config.Subscription,
	}
}

// OpenAzure returns a client that is yet to be bound. Only settings that cannot
// work are a wrong call: ARM's refusal to name its subscription is not.
func OpenAzure(ctx context.Context, config world.Config) (*azure.Client, error) {
	if (config.Cluster == "") != (config.ResourceGroup == "") {
		return nil, fmt.Errorf("%w: --resource-group (%q) and --cluster (%q) go together: they name a cluster that exists", world.ErrUsage, config.ResourceGroup, config.Cluster)
	}
	az, err := azure.OpenSubscription(ctx, AzureSettings(config))
	if errors.Is(err, azure.ErrSettings) {
		err = fmt.Errorf("%w: %w", world.ErrUsage, err)
	}
	return az, err
}

// azureEnv leads an arm's commands to the same cluster in the same cloud.
func azureEnv(config world.Config, az *azure.Client) (env []string, err error) {
	env = []string{"RELAPSE_SUBSCRIPTION=" + az.Subscription, "RELAPSE_RESOURCE_GROUP=" + az.ResourceGroup, "RELAPSE_CLUSTER=" + az.Cluster}
	if config.Cloud != "" {
		env = append(env, "RELAPSE_CLOUD="+config.Cloud)
	}
	if config.ARMEndpoint == "" {
		return env, nil
	}
	ca := config.ARMCA
	if ca != "" { // a command runs in its scenario's folder
		ca, err = filepath.Abs(ca)
	}
	return append(env, "RELAPSE_ARM_ENDPOINT="+az.Endpoint(), "RELAPSE_ARM_CA="+ca, "RELAPSE_ARM_TOKEN="+config.ARMToken), err
}

// SameRegion fails if a result would be filed under a region that it did not run in.
func SameRegion(asked string, az *azure.Client) error {
	if asked == "" || strings.EqualFold(strings.ReplaceAll(asked, " ", ""), az.Region) {
		return nil
	}
	return fmt.Errorf("cluster %s is in %s, not %s; leave out --region, or --cluster and RELAPSE_CLUSTER", az.Cluster, az.Region, asked)
}
