package kind

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/internal/target/kindcluster"
)

func TestKubeletFlags(t *testing.T) {
	flags := strings.Fields(kubeletFlags(fakes.Machine{
		Name: "aks-blue-0",
		Labels: map[string]string{
			"role": "", "kubernetes.azure.com/agentpool": "blue", corev1.LabelTopologyZone: "0", corev1.LabelInstanceTypeStable: "D4",
			"node-role.kubernetes.io/agent": "", "example.k8s.io/x": "y", corev1.LabelArchStable: "amd64",
		},
		Taints: []corev1.Taint{{Key: "a", Value: "b", Effect: "NoSchedule"}, {Key: "c", Effect: "NoExecute"}},
	}))
	for _, want := range []string{
		"--hostname-override=aks-blue-0",
		"--node-labels=kubernetes.azure.com/agentpool=blue,node.kubernetes.io/instance-type=D4,role=,topology.kubernetes.io/zone=0",
		"--register-with-taints=a=b:NoSchedule,c:NoExecute",
	} {
		if !slices.Contains(flags, want) {
			t.Errorf("want %s in %q", want, flags)
		}
	}
}

func TestAnEmptyReserveNamesTheFlag(t *testing.T) {
	workers := make([]kindcluster.Node, 1)
	ms := machines{site: &site{workers: workers}, reserve: workers, running: map[string]kindcluster.Node{}}
	for _, wantAgain := range []bool{false, true} {
		if _, again, err := ms.take("first"); err != nil || again != wantAgain {
			t.Errorf("got %t, %v", again, err)
		}
	}
	if _, _, err := ms.take("second"); err == nil || !strings.Contains(err.Error(), "--kind-workers") {
		t.Errorf("got %v", err)
	}
}

func TestControllersAreSwitchedOffAndOnAgain(t *testing.T) {
	const original = "    - --bind-address=127.0.0.1\n    - --controllers=*,bootstrapsigner,tokencleaner\n    - --leader-elect=false\n"
	manifest := filepath.Join(t.TempDir(), "manifest.yaml")
	edit := func(text, suffix string) (string, error) {
		if err := os.WriteFile(manifest, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		err := exec.Command("sh", "-c", selectScript, "sh", manifest, suffix).Run()
		edited, _ := os.ReadFile(manifest)
		return string(edited), err
	}
	narrowed, err := edit(original, ",-attachdetach,-ttl")
	if want := strings.Replace(original, "tokencleaner", "tokencleaner,-attachdetach,-ttl", 1); err != nil || narrowed != want {
		t.Errorf("got %q, %v", narrowed, err)
	}
	if restored, err := edit(narrowed, ""); err != nil || restored != original {
		t.Errorf("got %q, %v", restored, err)
	}
	if _, err := edit("    - --leader-elect=false\n", ",-ttl"); err == nil {
		t.Error("a manifest without --controllers passed for edited")
	}
}
