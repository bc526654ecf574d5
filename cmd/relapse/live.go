package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/kube"
)

// liveFlags name the user's own cluster, for check and repair.
type liveFlags struct {
	context, kubeconfig string
	azure               azure.Settings
}

func (f *liveFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.context, "context", "", "the `NAME` of the cluster in your kubeconfig; the current context is never assumed")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "the `FILE` that holds the context, in place of $KUBECONFIG or ~/.kube/config")
	f.registerAzure(cmd)
}

func (f *liveFlags) registerAzure(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.azure.Subscription, "subscription", "", "the `ID` of the AKS cluster's subscription ($RELAPSE_SUBSCRIPTION)")
	flags.StringVar(&f.azure.ResourceGroup, "resource-group", "", "the `NAME` of its resource group ($RELAPSE_RESOURCE_GROUP)")
	flags.StringVar(&f.azure.Cluster, "cluster", "", "its `NAME` ($RELAPSE_CLUSTER); without it Azure is not read")
	flags.StringVar(&f.azure.Cloud, "cloud", "", "`NAME`: AzureCloud, AzureUSGovernment or AzureChinaCloud ($RELAPSE_CLOUD)")
	flags.StringVar(&f.azure.Endpoint, "arm-endpoint", "", "a `URL` in place of Azure's ($RELAPSE_ARM_ENDPOINT, with $RELAPSE_ARM_TOKEN and $RELAPSE_ARM_CA)")
}

func (f *liveFlags) openKube() (*kube.Context, *kube.Client, error) {
	named, err := kube.LoadContext(f.kubeconfig, f.context)
	if err != nil {
		return nil, nil, err
	}
	client, err := named.Connect()
	return named, client, err
}

func (f *liveFlags) azureSettings() azure.Settings {
	return azure.Settings{
		Endpoint:      cmp.Or(f.azure.Endpoint, os.Getenv("RELAPSE_ARM_ENDPOINT")),
		Token:         os.Getenv("RELAPSE_ARM_TOKEN"),
		CAFile:        os.Getenv("RELAPSE_ARM_CA"),
		Cloud:         cmp.Or(f.azure.Cloud, os.Getenv("RELAPSE_CLOUD")),
		Subscription:  cmp.Or(f.azure.Subscription, os.Getenv("RELAPSE_SUBSCRIPTION")),
		ResourceGroup: cmp.Or(f.azure.ResourceGroup, os.Getenv("RELAPSE_RESOURCE_GROUP")),
		Cluster:       cmp.Or(f.azure.Cluster, os.Getenv("RELAPSE_CLUSTER")),
	}
}

// openAzure returns nil where no AKS cluster is named.
func (f *liveFlags) openAzure(ctx context.Context, cluster *kube.Client) (*azure.Client, error) {
	s := f.azureSettings()
	if s.Cluster == "" {
		if f.namesAzure() {
			return nil, errors.New("name the AKS cluster too, with --cluster")
		}
		return nil, nil
	}
	az, err := azure.Open(ctx, s)
	if err != nil {
		return nil, err
	}
	return az, f.sameCluster(ctx, cluster, az)
}

func (f *liveFlags) namesAzure() bool {
	return f.azure.Subscription+f.azure.ResourceGroup+f.azure.Cluster+f.azure.Cloud+f.azure.Endpoint != ""
}

// sameCluster checks that the context and the Azure settings name the same cluster,
// which catches stale environment variables. It ignores a failure to list nodes: the
// code that needs them reports that.
func (f *liveFlags) sameCluster(ctx context.Context, cluster *kube.Client, az *azure.Client) error {
	nodes, err := cluster.Typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 200})
	if err != nil {
		return nil
	}
	return az.SameCluster(f.context, nodes.Items)
}
