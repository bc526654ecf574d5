package pools

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/testenv/planetest"
	"github.com/relapse/relapse/internal/testenv/steptest"
)

// firewalls keeps each node's blocks in a file, so that a real command can end them.
type firewalls struct {
	dir    string
	broken bool
}

func (f *firewalls) blocks(node string) string {
	text, _ := os.ReadFile(filepath.Join(f.dir, node))
	return string(text)
}

func (f *firewalls) Block(_ context.Context, node string, addresses []netip.Prefix) error {
	return os.WriteFile(filepath.Join(f.dir, node), fmt.Append(nil, addresses), 0o644)
}

func (f *firewalls) UnblockCommand(node string) ([]string, error) {
	return []string{"rm", "-f", filepath.Join(f.dir, node)}, nil
}

func (f *firewalls) Reaches(_ context.Context, node string, address netip.Addr) (bool, error) {
	return f.broken || !strings.Contains(f.blocks(node), address.String()), nil
}

func TestAPartitionIsJournalledFirstAndSeenToLand(t *testing.T) {
	arm, network := steptest.New(t, planetest.Start(t), Kinds()), &firewalls{dir: t.TempDir()}
	for i, name := range []string{"a", "b", "c"} {
		node := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{PodCIDRs: []string{fmt.Sprintf("10.244.%d.0/24", i)}},
			Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: name}, {Type: corev1.NodeInternalIP, Address: fmt.Sprint("192.0.2.", i)}}},
		}
		if _, err := arm.Kubernetes().CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	var journalled []string
	arm.World.Network = network
	arm.World.Undo = func(command []string, _ string) error {
		journalled = append(journalled, filepath.Base(command[2])+network.blocks(filepath.Base(command[2])))
		return nil
	}
	const cutA = "partitionNodes: {of: {apiVersion: v1, kind: Node, name: a}}"
	if changed := arm.Do(cutA); len(changed) != 1 || network.blocks("a") != "[192.0.2.1/32 10.244.1.0/24 192.0.2.2/32 10.244.2.0/24]" || !slices.Equal(journalled, []string{"a"}) {
		t.Errorf("changed %v, blocked %s, journalled %v", changed, network.blocks("a"), journalled)
	}
	if changed := arm.Do(cutA); len(changed) != 0 {
		t.Errorf("the same partition again changed %v", changed)
	}
	arm.Do("partitionNodes: {of: {apiVersion: v1, kind: Node, name: b}, from: {of: {apiVersion: v1, kind: Node, name: c}}}")
	if got := network.blocks("b"); got != "[192.0.2.2/32 10.244.2.0/24]" {
		t.Errorf("b blocks %s", got)
	}
	if changed := arm.Do("healPartition: {}"); len(changed) != 2 || network.blocks("a")+network.blocks("b") != "" {
		t.Errorf("the healing changed %v, and left %s", changed, network.blocks("a")+network.blocks("b"))
	}
	network.broken = true
	if _, err := arm.Try(cutA); err == nil || !strings.Contains(err.Error(), "still reaches 192.0.2.1") {
		t.Errorf("with a firewall that does nothing, got %v", err)
	}
}
