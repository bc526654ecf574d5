package controllers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/component"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/sim/cni"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/suggest"
	"github.com/relapse/relapse/reports"
)

// StartCNI simulates a CNI's agent and operator until the arm ends. Once the
// agent's pod on a node is Ready, the Node gets the annotation
// simulate.relapse/network-up.DAEMONSET, which holds the time. The operator then
// removes the start-up taint as Cilium's does, and keeps trying while it is
// refused. Starting the same CNI again replaces its settings.
type StartCNI struct {
	// DaemonSet names the agent's DaemonSet, which must exist.
	DaemonSet string `json:"daemonSet"`
	// Namespace holds the DaemonSet. The default is the arm's.
	Namespace string `json:"namespace,omitempty"`
	// Taint is the key of the start-up taint. The default is
	// node.cilium.io/agent-not-ready.
	Taint string `json:"taint,omitempty"`
	// NetworkDelay makes the agent report Ready that long before the network works.
	NetworkDelay world.Duration `json:"networkDelay,omitempty"`
	// AwaitNetwork keeps the taint until the network works, whatever the agent reports.
	AwaitNetwork bool `json:"awaitNetwork,omitempty"`
	// Beside names a component that is the real operator. Only the agent is then
	// simulated, unless that component's version cannot be had.
	Beside string `json:"beside,omitempty"`
}

// runningCNIs holds each simulated CNI by the name of its DaemonSet.
type runningCNIs map[string]*cni.CNI

// Do returns once the CNI is watching.
func (s *StartCNI) Do(ctx context.Context, arm *step.Arm) (changed []string, err error) {
	started, namespace := step.State[runningCNIs](arm), s.Namespace
	if namespace == "" {
		if namespace, err = arm.Namespace(ctx); err != nil {
			return nil, err
		}
	}
	agent, err := arm.Kubernetes().AppsV1().DaemonSets(namespace).Get(ctx, s.DaemonSet, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("find the CNI's agent in %s: %w", namespace, err)
	}
	pods, err := metav1.LabelSelectorAsSelector(agent.Spec.Selector)
	if err != nil {
		return nil, err
	}
	agentOnly, logf := false, arm.Logf
	if s.Beside != "" {
		instances := step.State[component.Instances](arm)
		if instances[s.Beside] == nil {
			return nil, suggest.Unknown("component", s.Beside, slices.Collect(maps.Keys(instances)))
		}
		// In the operator's place, the model also writes the operator's log.
		operator := instances[s.Beside]
		if agentOnly = !operator.FellBack(); !agentOnly {
			logf = func(format string, args ...any) {
				arm.Logf(format, args...)
				_, _ = fmt.Fprintf(operator.Program.Log, format+"\n", args...)
			}
		}
	}
	if earlier, ok := started[s.DaemonSet]; ok {
		earlier.Stop()
	}
	running, err := cni.Start(ctx, arm.Kubernetes(), cni.Config{
		Name: s.DaemonSet, Namespace: namespace, Agents: pods,
		Taint:        cmp.Or(s.Taint, "node.cilium.io/agent-not-ready"),
		NetworkDelay: arm.Duration(s.NetworkDelay), AwaitNetwork: s.AwaitNetwork,
		AgentOnly: agentOnly, Logf: logf,
	})
	if err != nil {
		return nil, err
	}
	started[s.DaemonSet] = running
	arm.Defer(func(context.Context) error { running.Stop(); return nil })
	arm.AddComponent(reports.Component{Name: s.StandIn(), Version: "simulated"})
	return []string{"CNI " + s.DaemonSet}, nil
}

// StandIn names the model among the arm's components.
func (s *StartCNI) StandIn() string { return "cni" }
