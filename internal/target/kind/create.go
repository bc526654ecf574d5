package kind

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"

	"github.com/relapse/relapse/internal/target/kindcluster"
	"github.com/relapse/relapse/internal/target/readiness"
)

// noElection is for a control plane of one node. An election would only delay each
// restart, and on a busy laptop end the controller that renews its lease late.
const noElection = `kind: ClusterConfiguration
controllerManager: {extraArgs: {leader-elect: "false"}}
scheduler: {extraArgs: {leader-elect: "false"}}`

const (
	// abandonJoinScript ends a join that kind has left running, and its kubelet.
	abandonJoinScript = `pkill -x kubeadm || true
` + powerOffScript

	// joinScript goes only as far as the kubelet's configuration, whose last file
	// is that of its flags. An instance brings its own credentials.
	joinScript = `flags=/var/lib/kubelet/kubeadm-flags.env
[ -s $flags ] || kubeadm join phase kubelet-start --config /kind/kubeadm.conf || [ -s $flags ]
` + powerOffScript
)

func (s *site) create(ctx context.Context) error {
	if limits := ownInotify(s.config.KindWorkers + 1); limits.State == readiness.Likely {
		s.config.Status(limits.String())
	}
	s.config.Status(fmt.Sprintf("creating kind cluster %s with %d workers", s.cluster.Name, s.config.KindWorkers))
	config := &v1alpha4.Cluster{Nodes: []v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole}}, KubeadmConfigPatches: []string{noElection}, FeatureGates: s.gates}
	for range s.config.KindWorkers {
		config.Nodes = append(config.Nodes, v1alpha4.Node{Role: v1alpha4.WorkerRole})
	}
	err := s.cluster.Create(ctx, cluster.CreateWithV1Alpha4Config(config), cluster.CreateWithNodeImage(s.config.KindImage))
	if !errors.Is(err, kindcluster.ErrJoin) {
		return err
	}
	if again := s.joinInTurn(ctx); again != nil {
		return errors.Join(err, again)
	}
	return nil
}

// joinInTurn is for a slow machine. kind joins all workers at once, while the
// controllers are still starting, and kubeadm gives up on an answer that takes 10 s.
func (s *site) joinInTurn(ctx context.Context) error {
	s.config.Status("kind: the workers could not all join at once; joining them one at a time")
	_, workers, err := s.cluster.Nodes()
	if err != nil {
		return err
	}
	for _, script := range []string{abandonJoinScript, joinScript} {
		for _, worker := range workers {
			err := s.until(ctx, "join "+worker.String(), func(ctx context.Context) error {
				_, err := worker.Shell(ctx, script, nil)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
