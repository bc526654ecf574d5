package kind

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/kindcluster"
)

const kubeletConfig = "/etc/kubernetes/relapse.conf"

// powerOffScript ends the kubelet and every container, with no warning to either.
const powerOffScript = `systemctl disable --now --no-reload --quiet kubelet
for task in $(ctr -n k8s.io tasks ls -q); do ctr -n k8s.io tasks kill -a -s KILL "$task" 2>/dev/null || true; done`

// bootScript gives the kubelet a new identity. kind's network plugin writes its
// configuration again, for the range of addresses that the new Node is given.
const bootScript = `umask 077
cat >` + kubeletConfig + `
[ -e /kind/kubelet.default ] || cp /etc/default/kubelet /kind/kubelet.default
echo "KUBELET_EXTRA_ARGS=$(sed -n 's/^KUBELET_EXTRA_ARGS=//p' /kind/kubelet.default) $1" >/etc/default/kubelet
rm -f /etc/cni/net.d/10-kindnet.conflist
` + powerOnScript

const powerOnScript = `systemctl reset-failed kubelet 2>/dev/null || true
systemctl start kubelet`

func powerOff(ctx context.Context, worker kindcluster.Node) error {
	_, err := worker.Shell(ctx, powerOffScript, nil)
	return err
}

// kubeletFlags makes a kubelet register as m. Each overrides one of kubeadm's.
func kubeletFlags(m fakes.Machine) string {
	var labels, taints []string
	for _, key := range slices.Sorted(maps.Keys(m.Labels)) {
		if kubeletMaySet(key) {
			labels = append(labels, key+"="+m.Labels[key])
		}
	}
	for _, taint := range m.Taints {
		taints = append(taints, taint.ToString())
	}
	flags := []string{
		"--kubeconfig=" + kubeletConfig, "--bootstrap-kubeconfig=", "--rotate-certificates=false",
		"--hostname-override=" + m.Name, "--provider-id=" + m.ProviderID, "--node-labels=" + strings.Join(labels, ","),
	}
	if len(taints) > 0 {
		flags = append(flags, "--register-with-taints="+strings.Join(taints, ","))
	}
	if m.MaxPods > 0 {
		flags = append(flags, fmt.Sprint("--max-pods=", m.MaxPods))
	}
	return strings.Join(flags, " ")
}

// kubeletMaySet is false for the labels with which a kubelet refuses to start.
// It is also false for those of the platform, which the kubelet knows better.
func kubeletMaySet(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	under := func(parent string) bool { return domain == parent || strings.HasSuffix(domain, "."+parent) }
	if !qualified || !under("kubernetes.io") && !under("k8s.io") {
		return true
	}
	return under("node.kubernetes.io") || under("kubelet.kubernetes.io") || slices.Contains([]string{
		corev1.LabelTopologyRegion, corev1.LabelTopologyZone, corev1.LabelInstanceType,
		corev1.LabelFailureDomainBetaRegion, corev1.LabelFailureDomainBetaZone,
	}, key)
}

// deleteNode also deletes the Node's pods, which no kubelet is left to end.
func deleteNode(ctx context.Context, client *kube.Client, name string) error {
	core := client.Typed.CoreV1()
	if err := core.Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	pods, err := core.Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if err := core.Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
