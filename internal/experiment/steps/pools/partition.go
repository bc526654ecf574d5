package pools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/relapse/relapse/internal/component/child"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
)

// PartitionNodes drops all traffic between some nodes and the others, that of their
// pods included, until healPartition or the end of the arm. Their kubelets and
// containers run on. Only the kind target can do it, and the scenario needs disposable-nodes.
type PartitionNodes struct {
	Which
	// From picks the other side. The default is every other Node, the control plane's included.
	From *Which `json:"from,omitempty"`
}

// partitioned holds the command that heals each node of the arm that is cut off.
type partitioned map[string][]string

// Needs implements step.Needy.
func (*PartitionNodes) Needs() []world.Need {
	return []world.Need{world.RealKubelets, world.DisposableNodes}
}

func (p *PartitionNodes) others() Which {
	if p.From != nil {
		return *p.From
	}
	return Which{}
}

// Plan implements step.Planner.
func (p *PartitionNodes) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return plan("cut %s off from %s", p.Which, p.others())
}

// Do names the Nodes that could reach the other side, and now cannot.
func (p *PartitionNodes) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	if step.World(arm).Network == nil {
		return nil, errors.New("this arm's network cannot be cut; add disposable-nodes to the scenario's needs")
	}
	side, err := p.nodes(ctx, arm)
	if err != nil {
		return nil, err
	}
	others, err := p.others().nodes(ctx, arm)
	if err != nil {
		return nil, err
	}
	others = slices.DeleteFunc(others, func(other *corev1.Node) bool {
		return slices.ContainsFunc(side, func(node *corev1.Node) bool { return node.Name == other.Name })
	})
	hosts, addresses := addressesOf(others)
	if len(hosts) == 0 {
		return nil, step.NoEffect("found no Node with an address on the other side")
	}
	return step.Each(side, func(node *corev1.Node) ([]string, error) {
		changed, err := cutOff(ctx, arm, node.Name, hosts, addresses)
		if err != nil || !changed {
			return nil, err
		}
		return []string{"Node/" + node.Name}, nil
	})
}

// cutOff tries a connection before and after, so that a rule which does nothing is no fault.
func cutOff(ctx context.Context, arm *step.Arm, node string, hosts []netip.Addr, addresses []netip.Prefix) (changed bool, _ error) {
	network := step.World(arm).Network
	heal, err := network.UnblockCommand(node)
	if err != nil {
		return false, err
	}
	var reached netip.Addr
	for _, host := range hosts {
		if changed, err = network.Reaches(ctx, node, host); err != nil {
			return false, err
		} else if changed {
			reached = host
			break
		}
	}
	if err := arm.DeferCommand(heal, "."); err != nil {
		return false, err
	}
	step.State[partitioned](arm)[node] = heal
	if err := network.Block(ctx, node, addresses); err != nil || !changed {
		return false, err
	}
	still, err := network.Reaches(ctx, node, reached)
	if err == nil && still {
		err = fmt.Errorf("node %s still reaches %s, in spite of its firewall", node, reached)
	}
	return err == nil, err
}

// addressesOf returns the Nodes' own addresses, and those together with their pods' ranges.
func addressesOf(nodes []*corev1.Node) (hosts []netip.Addr, all []netip.Prefix) {
	for _, node := range nodes {
		for _, address := range node.Status.Addresses {
			if host, err := netip.ParseAddr(address.Address); err == nil && host.Is4() {
				hosts, all = append(hosts, host), append(all, netip.PrefixFrom(host, host.BitLen()))
			}
		}
		for _, text := range node.Spec.PodCIDRs {
			if pods, err := netip.ParsePrefix(text); err == nil && pods.Addr().Is4() {
				all = append(all, pods)
			}
		}
	}
	return hosts, all
}

// HealPartition ends every partition of the arm. It does not wait for Nodes to be Ready.
type HealPartition struct{}

// Plan implements step.Planner.
func (*HealPartition) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return plan("end the partition")
}

// Do names the Nodes that were cut off.
func (*HealPartition) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	cut := step.State[partitioned](arm)
	if len(cut) == 0 {
		arm.SelectedNothing("partition")
	}
	return step.Each(slices.Sorted(maps.Keys(cut)), func(node string) ([]string, error) {
		if err := child.Run(ctx, child.Spec{Command: cut[node]}); err != nil {
			return nil, fmt.Errorf("node %s: %w", node, err)
		}
		delete(cut, node)
		return []string{"Node/" + node}, nil
	})
}
