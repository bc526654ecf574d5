package emulated

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/target/world"
)

const systemPool = "system"

func createCluster(ctx context.Context, client *azure.Client, region string) error {
	if err := client.CreateGroup(ctx, group, region); err != nil {
		return err
	}
	return client.CreateCluster(ctx, azure.NewCluster{Group: group, Name: cluster, Region: region, Pool: systemPool, VMSize: "Standard_D4s_v5", Nodes: 1})
}

// awaitSystemPool waits for a Ready node, and for the node controller to remove the
// not-ready taint that every new Node has.
func awaitSystemPool(ctx context.Context, w *world.World) error {
	selector := metav1.ListOptions{LabelSelector: "kubernetes.azure.com/agentpool=" + systemPool}
	err := agentpool.Client{}.Await(ctx, 10*time.Minute, func(ctx context.Context) error {
		nodes, err := w.Kube.Typed.CoreV1().Nodes().List(ctx, selector)
		if err == nil && !slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return agentpool.Ready(&n) && len(n.Spec.Taints) == 0 }) {
			return errors.New("none is Ready and untainted")
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("wait for the node of pool %s: %w", systemPool, err)
	}
	return nil
}
