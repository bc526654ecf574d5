package kind

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/relapse/relapse/internal/target/kindcluster"
)

// blockScript uses the mangle table, which sees a packet for a Service after it has
// been given a pod's address, and which no rule of kube-proxy's can get ahead of.
const blockScript = `for address; do
	case $address in *:*) tables="ip6tables -w -t mangle" ;; *) tables="iptables -w -t mangle" ;; esac
	$tables -N RELAPSE 2>/dev/null || true
	$tables -A RELAPSE -s "$address" -j DROP
	$tables -A RELAPSE -d "$address" -j DROP
	for hook in PREROUTING POSTROUTING; do
		$tables -C $hook -j RELAPSE 2>/dev/null || $tables -I $hook -j RELAPSE
	done
done`

// unblockScript runs on this machine, with the engine and the container as its arguments.
const unblockScript = `running=$("$1" ps --format '{{.Names}}')
echo "$running" | grep -qxF "$2" || exit 0
"$1" exec "$2" sh -ec 'iptables -w -t mangle -N RELAPSE 2>/dev/null || true
iptables -w -t mangle -F RELAPSE
if ip6tables -w -t mangle -S RELAPSE >/dev/null 2>&1; then ip6tables -w -t mangle -F RELAPSE; fi'`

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
	site := n.machines.site
	args, err := withIPv6(addresses, append([]kindcluster.Node{site.controlPlane}, site.workers...))
	if err != nil {
		return err
	}
	// A command that has reached a node goes on without us, and could land after its undo.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), site.patience())
	defer cancel()
	_, err = worker.Shell(ctx, blockScript, nil, args...)
	return err
}

// withIPv6 adds the IPv6 address of each container whose IPv4 address is among the given ones.
// A Node lists only the latter, but kind's network has both, and a kubelet prefers IPv6 to reach the API server.
func withIPv6(addresses []netip.Prefix, containers []kindcluster.Node) (all []string, _ error) {
	for _, address := range addresses {
		all = append(all, address.String())
	}
	for _, container := range containers {
		ipv4, ipv6, err := container.IP()
		if err != nil {
			return nil, fmt.Errorf("read the addresses of %s: %w", container, err)
		}
		if ipv6 != "" && slices.Contains(all, ipv4+"/32") {
			all = append(all, ipv6+"/128")
		}
	}
	return all, nil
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
