package audit_test

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/diagnose/hazards"
)

var program = flag.String("relapse", "", "the built program, for the benchmark and for the tests against relapse up")

// BenchmarkDump runs the program on dumps of nodes, one in a hundred of them drifted.
func BenchmarkDump(b *testing.B) {
	if _, err := exec.LookPath("jq"); err != nil || *program == "" {
		b.Skip("needs jq and -relapse; see make bench-check")
	}
	dir := b.TempDir()
	pools := filepath.Join(dir, "pools.json")
	if err := os.WriteFile(pools, []byte(`[{"name": "work", "count": 5000, "nodeLabels": {"role": "work"}}]`), 0o600); err != nil {
		b.Fatal(err)
	}
	var smaller cost
	for _, nodes := range []int{500, 5_000, 50_000} {
		dump := filepath.Join(dir, "nodes.json")
		size := writeDump(b, dump, nodes)
		check, out := cheapest(b, *program, "check", dump, pools)
		if want := fmt.Sprintf("%d errors", nodes/100); !strings.Contains(out, want) {
			b.Fatalf("check did not report %s:\n%.500s", want, out)
		}
		b.Logf("%6d nodes, %3d MB: check takes %v and %d MB", nodes, size>>20, check.time.Round(time.Millisecond), check.memory>>10)
		if nodes == 5_000 {
			jq, _ := cheapest(b, "jq", "length", dump)
			ratio(b, "time/jq", float64(check.time)/float64(jq.time), 1)
		}
		if smaller.time > 0 {
			ratio(b, fmt.Sprintf("time-%d/%d", nodes, nodes/10), float64(check.time)/float64(smaller.time), 12)
			ratio(b, fmt.Sprintf("memory-%d/%d", nodes, nodes/10), float64(check.memory)/float64(smaller.memory), 12)
		}
		smaller = check
	}
	b.ReportMetric(0, "ns/op")
}

func ratio(b *testing.B, name string, value, limit float64) {
	b.ReportMetric(value, name)
	if value > limit {
		b.Errorf("%s is %.2f, above %v", name, value, limit)
	}
}

type cost struct {
	time   time.Duration
	memory int64
}

// cheapest takes the best of five runs, which is the one that others disturbed least.
func cheapest(b *testing.B, name string, args ...string) (best cost, output string) {
	for range 5 {
		cmd := exec.Command(name, args...)
		start := time.Now()
		out, err := cmd.Output()
		if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() > 1 {
			b.Fatalf("%s: %v", name, err)
		}
		if took := time.Since(start); best.time == 0 || took < best.time {
			best, output = cost{took, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss}, string(out)
		}
	}
	return best, output
}

// writeDump writes what kubectl get nodes -o json prints, and returns its size.
func writeDump(b *testing.B, path string, nodes int) int64 {
	f, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer f.Close()
	w := bufio.NewWriter(f)
	template := sampleNode()
	fmt.Fprint(w, "{\n    \"apiVersion\": \"v1\",\n    \"items\": [")
	for i := range nodes {
		vm := hazards.VM{ScaleSet: "aks-work-12345678-vmss", InstanceID: fmt.Sprint(i)}
		role, comma := "work", ","
		if i%100 == 0 {
			role = "none"
		}
		if i == 0 {
			comma = ""
		}
		fmt.Fprint(w, comma, "\n        ", strings.NewReplacer("@name", vm.NodeName(), "@id", vm.InstanceID, "@role", role).Replace(template))
	}
	fmt.Fprint(w, "\n    ],\n    \"kind\": \"List\"\n}\n")
	if err := w.Flush(); err != nil {
		b.Fatal(err)
	}
	info, _ := f.Stat()
	return info.Size()
}

func sampleNode() string {
	type object = map[string]any
	labels := object{"kubernetes.azure.com/agentpool": "work", "kubernetes.io/hostname": "@name", "role": "@role"}
	var images, conditions []object
	for i := range 24 {
		labels[fmt.Sprintf("kubernetes.azure.com/label-%d", i)] = "AKSUbuntu-2204gen2containerd"
		images = append(images, object{"sizeBytes": 123456789 + i, "names": []string{
			fmt.Sprintf("example.com/team/image-%d@sha256:%064x", i, i), fmt.Sprintf("example.com/team/image-%d:v1.2.3", i),
		}})
	}
	for _, name := range []string{"MemoryPressure", "DiskPressure", "PIDPressure", "KernelDeadlock", "ReadonlyFilesystem", "Ready"} {
		conditions = append(conditions, object{
			"type": name, "status": "False", "reason": "KubeletHasNo" + name, "message": "kubelet has no " + name,
			"lastHeartbeatTime": "2026-01-01T00:00:00Z", "lastTransitionTime": "2026-01-01T00:00:00Z",
		})
	}
	text, _ := json.MarshalIndent(object{
		"apiVersion": "v1", "kind": "Node", "metadata": object{"name": "@name", "labels": labels},
		"spec":   object{"providerID": "azure:///subscriptions/s/resourceGroups/mc_g_c_westus/providers/Microsoft.Compute/virtualMachineScaleSets/aks-work-12345678-vmss/virtualMachines/@id"},
		"status": object{"images": images, "conditions": conditions, "nodeInfo": object{"kubeletVersion": "v1.34.3"}},
	}, "        ", "    ")
	return string(text)
}
