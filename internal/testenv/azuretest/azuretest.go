// Package azuretest gives a test an emulator with a managed cluster, and no Kubernetes.
package azuretest

import (
	"context"
	"testing"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
)

// Cloud is a client bound to a cluster whose one pool is named system.
type Cloud struct {
	*azure.Client
	Control *emulatorapi.Client
	// Instances and Nodes name the pool's first machines, in the same order.
	Instances []azure.Instance
	Nodes     []string
}

// Start makes a Cloud that ends with the test.
func Start(t testing.TB, nodes int) *Cloud {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx := t.Context()
	emulator, err := fakes.NewAzure(fakes.Options{Seed: 1})
	must(err)
	t.Cleanup(func() { must(emulator.Close(context.Background())) })
	az, err := azure.Open(ctx, azure.Settings{Endpoint: emulator.Endpoint(), CAPEM: emulator.CA(), Token: emulator.Token(), Subscription: emulator.Subscription()})
	must(err)
	t.Cleanup(az.CloseIdle)

	must(az.CreateGroup(ctx, "test", "uksouth"))
	must(az.CreateCluster(ctx, azure.NewCluster{Group: "test", Name: "test", Region: "uksouth", Pool: "system", VMSize: "Standard_D16as_v5", Nodes: int32(nodes)}))
	c := &Cloud{}
	c.Client, err = az.Bind(ctx, "test", "test")
	must(err)
	c.Control, err = emulatorapi.New(c.Client)
	must(err)
	instances, err := c.Control.Instances(ctx)
	must(err)
	for _, listed := range instances {
		instance, err := azure.ParseInstance(listed.ID)
		must(err)
		c.Instances, c.Nodes = append(c.Instances, instance), append(c.Nodes, listed.Node)
	}
	return c
}
