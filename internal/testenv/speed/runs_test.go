//go:build linux

package speed

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/testenv/planetest"
)

func BenchmarkHundredScenarios(b *testing.B) {
	const scenarios, objects = 100, 5
	plane, dir, ctx := planetest.Start(b), b.TempDir(), b.Context()
	for i := range scenarios {
		var applies, checks strings.Builder
		for j := range objects {
			fmt.Fprintf(&applies, "- apply: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c%d}, data: {key: v%d}}}\n", j, i)
			fmt.Fprintf(&checks, "- {name: c%d, eventually: {of: {apiVersion: v1, kind: ConfigMap, name: c%[1]d}, each: object.data.key == 'v%d'}}\n", j, i)
		}
		text := fmt.Sprintf("apiVersion: relapse/v1\nkind: Scenario\nname: s%d\nsetup:\n%sexpect:\n%s", i, &applies, &checks)
		must(0, os.WriteFile(filepath.Join(dir, fmt.Sprintf("s%d.yaml", i)), []byte(text), 0o644))
	}
	core := plane.Kube.Typed.CoreV1()
	bare := func(round int) time.Duration {
		started := time.Now()
		for i := range scenarios {
			name := fmt.Sprintf("bare-%d-%d", round, i)
			must(core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"bare": "true"}}}, metav1.CreateOptions{}))
			for j := range objects {
				must(core.ConfigMaps(name).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("c", j)}, Data: map[string]string{"key": "v"}}, metav1.CreateOptions{}))
			}
			for j := range objects {
				must(core.ConfigMaps(name).Get(ctx, fmt.Sprint("c", j), metav1.GetOptions{}))
			}
			must(0, core.Namespaces().Delete(ctx, name, metav1.DeleteOptions{}))
		}
		// The loop waits only once, at the end, which is the fastest that it can be.
		for len(must(core.Namespaces().List(ctx, metav1.ListOptions{LabelSelector: "bare"})).Items) > 0 {
			time.Sleep(50 * time.Millisecond)
		}
		return time.Since(started)
	}
	before := bare(0)
	ours := run(b, dir, "--target=existing", "--context=relapse", "--kubeconfig", plane.KubeconfigFile, "--parallel=8")
	ratio(b, "100 scenarios / a bare loop", ours.wall.Seconds(), min(before, bare(1)).Seconds(), 1.4, "s")
}

func BenchmarkSixIncidents(b *testing.B) {
	run(b, "capi-empty-selector-fixed") // fills the caches
	var starts []time.Duration
	for range 3 {
		started := time.Now()
		plane := must(planetest.New())
		starts = append(starts, time.Since(started))
		must(0, plane.Close())
	}
	slices.Sort(starts)
	ours := run(b, "nodes-missing-pool-labels", "disks-stale-attach-list", "capi-set-name-selector", "capi-missing-webhook", "network-scale-drops-subnets", "nodes-cilium-startup-taint")
	ratio(b, "six incidents / one start", ours.wall.Seconds(), starts[1].Seconds(), 20, "s")
}

func BenchmarkThousandNodes(b *testing.B) {
	few := run(b, "nodes-missing-pool-labels", "--set=nodes=100")
	many := run(b, "nodes-missing-pool-labels", "--set=nodes=1000")
	ratio(b, "CPU time, 1,000 nodes / 100", many.cpu.Seconds(), few.cpu.Seconds(), 12, "s")
	ratio(b, "peak memory, 1,000 nodes / 100", many.mebibytes, few.mebibytes, 12, "MiB")
	ratio(b, "peak memory, 1,000 nodes / 1 GiB", many.mebibytes, 1024, 1, "MiB")
}
