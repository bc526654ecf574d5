package kind

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/internal/sim/nodes"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// simulateNodes has simulated kubelets run the arm's instances, for agents and
// disks that a kubelet in a container cannot have. The workers stay in reserve.
func (a *arm) simulateNodes(ctx context.Context, kubeconfig []byte) (fakes.Cluster, error) {
	if a.request.Wants(world.RealKubelets) {
		return nil, errors.New("an arm's kubelets are all real or all simulated; take real-kubelets or simulated-kubelets out of the scenario's needs")
	}
	note := func(text string) { a.request.Event(reports.EventNote, text) }
	cluster, err := nodes.Start(ctx, a.site.kube, nodes.Options{
		Kubeconfig: kubeconfig,
		Listen:     a.site.host.listen,
		// A guard may protect the webhook's configuration, which the inventory
		// removes. With this, Stop does not report that.
		Shutdown:    func(context.Context) error { return nil },
		InTreeDisks: a.request.ReplacesAttachDetach(),
		NoAddresses: true, // kindnet exits if it cannot route to a Node
		TimeScale:   a.site.config.TimeScale,
		Note:        note,
	})
	if err != nil {
		return nil, err
	}
	a.down.Add(cluster.Stop)
	a.removeNodes = func(ctx context.Context) error {
		// The inventory would leave the pods of kind's own DaemonSets to the garbage
		// collector. It does remove a Node that the arm's guard protects here.
		for _, name := range cluster.Machines() {
			_ = deleteNode(ctx, a.site.kube, name)
		}
		// The inventory leaves Events alone, and the next arm must not find this one's
		// about Nodes and volumes, which are kept in this namespace.
		_ = a.site.kube.Typed.CoreV1().Events(metav1.NamespaceDefault).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
		return nil
	}
	a.world.Kubelets = cluster.Kubelets()
	a.world.Components = append(a.world.Components, reports.Component{Name: world.NodesPart, Version: "simulated"})
	note("the scenario needs simulated kubelets, so simulated nodes join the kind cluster in place of its workers")
	return cluster, nil
}
