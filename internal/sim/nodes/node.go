package nodes

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const defaultMaxPods = 110

// syncNode registers the machine, and from then on keeps its Node's status up to date.
func (c *Cluster) syncNode(ctx context.Context, name string) error {
	m := c.machine(name)
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.on {
		return nil
	}
	if m.registration() == "" {
		if err := c.register(ctx, m); err != nil {
			if ctx.Err() == nil && err.Error() != m.refusal {
				m.refusal = err.Error()
				c.notef("the kubelet of %s cannot register, and keeps trying: %v", name, err)
			}
			return err
		}
	}
	node := cached[corev1.Node](c.nodeCache, name)
	if node == nil || node.UID != m.registration() {
		return nil
	}
	status := map[string]any{}
	ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	// Some controllers look at a Node again only when it changes.
	switch due := c.options.StatusEvery - time.Since(m.reported); {
	case !ready:
		status["conditions"] = healthy()
	case due <= 0:
		status["conditions"] = []map[string]any{{"type": corev1.NodeReady, "lastHeartbeatTime": metav1.Now()}}
	default:
		c.nodeWork.AddAfter(name, due)
	}
	if inUse := c.volumesInUse(name); !slices.Equal(inUse, node.Status.VolumesInUse) {
		status["volumesInUse"] = inUse
	}
	if len(status) == 0 {
		return nil
	}
	patch, err := json.Marshal(map[string]any{"status": status})
	if err == nil {
		_, err = c.api.CoreV1().Nodes().PatchStatus(ctx, name, patch)
	}
	if err == nil {
		m.reported = time.Now()
		c.nodeWork.AddAfter(name, c.options.StatusEvery)
	}
	return err
}

// register creates the Node. One that is already there keeps the labels and
// taints that it has, as it does under a real kubelet.
func (c *Cluster) register(ctx context.Context, m *machine) error {
	node := m.newNode()
	if c.options.NoAddresses {
		node.Status.Addresses = slices.DeleteFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP })
	}
	node, err := c.api.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		node, err = c.api.CoreV1().Nodes().Get(ctx, m.Name, metav1.GetOptions{})
	}
	if err != nil {
		return err
	}
	m.node.Store(&node.UID)
	m.reported = time.Now()
	c.leaseWork.Add(m.Name)
	c.syncPodsOf(m.Name)
	return nil
}

func (m *machine) newNode() *corev1.Node {
	labels := map[string]string{corev1.LabelHostname: m.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	maps.Copy(labels, m.Labels)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:        m.Name,
			Labels:      labels,
			Annotations: map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
		},
		Spec: corev1.NodeSpec{ProviderID: m.ProviderID, Taints: m.Taints},
		Status: corev1.NodeStatus{
			Capacity:    m.capacity(),
			Allocatable: m.capacity(),
			Conditions:  healthy(),
			Addresses:   []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.address}, {Type: corev1.NodeHostName, Address: m.Name}},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion:          "v" + strings.TrimPrefix(m.KubernetesVersion, "v"),
				ContainerRuntimeVersion: "simulated://relapse",
				OSImage:                 "simulated by relapse",
				OperatingSystem:         labels[corev1.LabelOSStable],
				Architecture:            labels[corev1.LabelArchStable],
			},
		},
	}
}

var coresInSize = regexp.MustCompile(`^[A-Za-z]+_[A-Za-z]+([1-9]\d{0,2})`)

// capacity reads the cores from a size such as Standard_D4s_v5, and gives each
// the 4 GiB of the general purpose sizes.
func (m *machine) capacity() corev1.ResourceList {
	cores, pods := int64(2), int64(defaultMaxPods)
	if match := coresInSize.FindStringSubmatch(m.VMSize); match != nil {
		cores, _ = strconv.ParseInt(match[1], 10, 64) // at most three digits
	}
	if m.MaxPods > 0 {
		pods = int64(m.MaxPods)
	}
	return corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(cores, resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(cores*4<<30, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(128<<30, resource.BinarySI),
		corev1.ResourcePods:             *resource.NewQuantity(pods, resource.DecimalSI),
	}
}

func healthy() []corev1.NodeCondition {
	now := metav1.Now()
	condition := func(kind corev1.NodeConditionType, status corev1.ConditionStatus, reason string) corev1.NodeCondition {
		return corev1.NodeCondition{
			Type: kind, Status: status, Reason: reason, Message: "reported by a simulated kubelet",
			LastHeartbeatTime: now, LastTransitionTime: now,
		}
	}
	return []corev1.NodeCondition{
		condition(corev1.NodeMemoryPressure, corev1.ConditionFalse, "KubeletHasSufficientMemory"),
		condition(corev1.NodeDiskPressure, corev1.ConditionFalse, "KubeletHasNoDiskPressure"),
		condition(corev1.NodePIDPressure, corev1.ConditionFalse, "KubeletHasSufficientPID"),
		condition(corev1.NodeReady, corev1.ConditionTrue, "KubeletReady"),
	}
}

// renewLease needs only one write, since it remembers the resourceVersion of the last one.
func (c *Cluster) renewLease(ctx context.Context, name string) error {
	m := c.machine(name)
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	uid := m.registration()
	if uid == "" {
		return nil
	}
	if node := cached[corev1.Node](c.nodeCache, name); node == nil || node.UID != uid {
		return errors.New("the Node was deleted, or is not in the cache yet")
	}
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name:            name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: name, UID: uid}},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &name, LeaseDurationSeconds: new(int32(4*c.options.Heartbeat/time.Second) + 1), RenewTime: new(metav1.NowMicro())},
	}
	leases := c.api.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	lease.ResourceVersion, m.leaseVersion = m.leaseVersion, ""
	var written *coordinationv1.Lease
	var err error
	if lease.ResourceVersion == "" {
		written, err = leases.Create(ctx, lease, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) { // from before a restart or a reimage
			if written, err = leases.Get(ctx, name, metav1.GetOptions{}); err == nil {
				lease.ResourceVersion = written.ResourceVersion
			}
		}
	}
	if lease.ResourceVersion != "" {
		written, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if err != nil {
		return err
	}
	m.leaseVersion = written.ResourceVersion
	c.leaseWork.AddAfter(name, wait.Jitter(c.options.Heartbeat*3/4, 1.0/3))
	return nil
}
