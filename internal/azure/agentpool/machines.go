package agentpool

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/text/nested"
)

// Machines are the instances that Azure lists in a pool's scale sets, by the name of their Node.
type Machines map[string]azure.Instance

// Machines reads a pool's machines.
func (c Client) Machines(ctx context.Context, pool string) (Machines, error) {
	sets, err := c.Azure.List(ctx, "virtualMachineScaleSets")
	if err != nil {
		return nil, fmt.Errorf("list the machines of pool %s: %w", pool, err)
	}
	machines := Machines{}
	for _, set := range sets {
		if !strings.EqualFold(azure.PoolOf(set), pool) {
			continue
		}
		instances, err := c.Azure.ListPath(ctx, nested.Text(set, "id")+"/virtualMachines")
		if err != nil {
			return nil, fmt.Errorf("list the machines of pool %s: %w", pool, err)
		}
		for _, listed := range instances {
			instance, err := azure.ParseInstance(nested.Text(listed, "id"))
			if err != nil {
				return nil, fmt.Errorf("pool %s: %w", pool, err)
			}
			name := nested.Text(listed, "properties", "osProfile", "computerName")
			if name == "" { // it still counts
				name = instance.Path()
			}
			machines[strings.ToLower(name)] = instance
		}
	}
	return machines, nil
}

// Has reports whether both the name and the provider id of a Node are those of one
// of the machines. Labels prove nothing: other provisioners set them too.
func (m Machines) Has(node *corev1.Node) bool {
	machine, listed := m[node.Name]
	claimed, err := azure.ParseInstance(node.Spec.ProviderID)
	return listed && err == nil && strings.EqualFold(claimed.Path(), machine.Path())
}

// Capacity is the size of a pool before some of its machines are deleted.
type Capacity struct {
	Pool     string   `json:"pool"`
	Count    int      `json:"count"`
	Deleting []string `json:"deleting"`
}

// ErrResized means that someone else has decided the size of a pool, or deleted it.
var ErrResized = errors.New("someone else has resized or deleted the pool since")

// Restore waits for a pool's running operation, and then makes up for those of
// the machines that have gone. It reports whether it had to scale the pool.
func (c Client) Restore(ctx context.Context, was Capacity) (scaled bool, err error) {
	err = c.Update(ctx, was.Pool, func(pool Pool) (map[string]any, error) {
		if err := pool.CheckIdle(); err != nil {
			return nil, err
		}
		machines, err := c.Machines(ctx, was.Pool)
		if err != nil {
			return nil, err
		}
		gone := 0
		for _, name := range was.Deleting {
			if _, there := machines[name]; !there {
				gone++
			}
		}
		switch {
		case gone == 0, pool.Count == was.Count && len(machines) >= was.Count && !pool.Failed():
			return nil, nil
		case pool.Autoscaled, pool.Unsupported != "", pool.Count > was.Count, pool.Count < was.Count-gone:
			return nil, ErrResized
		}
		scaled = true
		return map[string]any{"count": was.Count}, nil
	})
	if code := azure.Code(err); azure.IsNotFound(err) && code != "SubscriptionNotFound" {
		err = ErrResized
	}
	return scaled && err == nil, err
}
