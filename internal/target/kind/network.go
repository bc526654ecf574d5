package kind

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/relapse/relapse/internal/target/kindcluster"
)

// blockScript uses the mangle table, which sees a packet for a Service after it has
// been given a pod's address, and which no rule of kube-proxy's can get ahead of.
const blockScript = `iptables -w -t mangle -N RELAPSE 2>/dev/null || true
for address; do
	iptables -w -t mangle -A RELAPSE -s "$address" -j DROP
	iptables -w -t mangle -A RELAPSE -d "$address" -j DROP
done
for hook in PREROUTING POSTROUTING; do
	iptables -w -t mangle -C $hook -j RELAPSE 2>/dev/null || iptables -w -t mangle -I $hook -j RELAPSE
done`

// unblockScript runs on this machine, with the engine and the container as its arguments.
const unblockScript = `running=$("$1" ps --format '{{.Names}}')
echo "$running" | grep -qxF "$2" || exit 0
"$1" exec "$2" sh -c 'iptables -w -t mangle -N RELAPSE 2>/dev/null; iptables -w -t mangle -F RELAPSE'`

// reachScript tries the kubelet's port. curl's status 28 is a timeout; a refusal is an answer too.
const reachScript = `curl --silent --output /dev/null --noproxy '*' --connect-timeout "$2" --max-time 60 "http://$1:10250/" && echo 0 || echo $?`

// network implements world.Network with each worker's own firewall.
type network struct{ machines *machines }

func (n network) worker(node string) (kindcluster.Node, error) {
	worker, ok := n.machines.worker(node)
	if !ok {
		return worker, fmt.Errorf("node %s is no instance of a pool", node)
	}
	return worker, nil
}

func (n network) Block(ctx context.Context, node string, addresses []netip.Prefix) error {
	worker, err := n.worker(node)
	if err != nil {
		return err
	}
	var args []string
	for _, address := range addresses {
		args = append(args, address.String())
	}
	// A command that has reached a node goes on without us, and could land after its undo.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), n.machines.site.patience())
	defer cancel()
	_, err = worker.Shell(ctx, blockScript, nil, args...)
	return err
}

func (n network) UnblockCommand(node string) ([]string, error) {
	worker, err := n.worker(node)
	if err != nil {
		return nil, err
	}
	return unblockCommand(n.machines.site.engine, worker.String()), nil
}

func unblockCommand(engine kindcluster.Engine, container string) []string {
	return []string{"sh", "-euc", unblockScript, "sh", string(engine), container}
}

func (n network) Reaches(ctx context.Context, node string, address netip.Addr) (bool, error) {
	worker, err := n.worker(node)
	if err != nil {
		return false, err
	}
	status, err := worker.Shell(ctx, reachScript, nil, address.String(), fmt.Sprint(2*n.machines.site.config.TimeScale))
	if err == nil && (status == "126" || status == "127") {
		err = fmt.Errorf("the image of node %s has no curl", node)
	}
	return status != "28", err
}
