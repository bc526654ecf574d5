//go:build linux

package speed

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/component/controlplane"
	"github.com/relapse/relapse/internal/testenv/planetest"
	"github.com/relapse/relapse/reports"
)

const hundred, objectsEach = 100, 5

// profile is where the time of a hundred scenarios went.
type profile struct {
	// worked is until the last delete or verdict, and gone until the last namespace has gone.
	worked, gone time.Duration
	// requests and serverCPU are the API server's, from whichever client.
	requests, collectionRequests float64
	serverCPU                    time.Duration
}

func (p profile) String() string {
	return fmt.Sprintf("work %.2f s, then %.2f s until the namespaces had gone; the API server took %.1f s of CPU for %.0f requests, %.0f of them deletecollection",
		p.worked.Seconds(), (p.gone - p.worked).Seconds(), p.serverCPU.Seconds(), p.requests, p.collectionRequests)
}

func BenchmarkHundredScenarios(b *testing.B) {
	plane, dir, out := planetest.Start(b), hundredScenarios(b), b.TempDir()
	before := profiled(b, plane, func() time.Time { return bareLoop(b, plane, "first", hundred) })
	var used cost
	ours := profiled(b, plane, func() (lastVerdict time.Time) {
		used = run(b, dir, "--target=existing", "--context=relapse", "--kubeconfig", plane.KubeconfigFile, "--parallel=8", "--out", out)
		var record reports.Run
		must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(out, "run.json"))), &record))
		for _, r := range record.Results {
			if ended := r.StartedAt.Add(time.Duration(r.Seconds * float64(time.Second))); ended.After(lastVerdict) {
				lastVerdict = ended
			}
		}
		return lastVerdict
	})
	after := profiled(b, plane, func() time.Time { return bareLoop(b, plane, "second", hundred) })
	lone := profiled(b, plane, func() time.Time { return bareLoop(b, plane, "lone", 1) })
	fmt.Printf("one round: %s\n", lone)
	fmt.Printf("bare loop: %s\nrelapse:   %s; relapse took %.1f s of CPU\nbare loop: %s\n", before, ours, used.cpu.Seconds(), after)
	noWait := min(before.worked, after.worked).Seconds()
	ratio(b, "100 scenarios / a bare loop", used.wall.Seconds(), min(before.gone, after.gone).Seconds(), 1.4, "s")
	ratio(b, "100 scenarios / a loop that does not wait", used.wall.Seconds(), noWait, 8, "s")
	ratio(b, "their last verdict / that loop", ours.worked.Seconds(), noWait, 3, "s")
}

func hundredScenarios(b *testing.B) (dir string) {
	dir = b.TempDir()
	for i := range hundred {
		var applies, checks strings.Builder
		for j := range objectsEach {
			fmt.Fprintf(&applies, "- apply: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c%d}, data: {key: v%d}}}\n", j, i)
			fmt.Fprintf(&checks, "- {name: c%d, eventually: {of: {apiVersion: v1, kind: ConfigMap, name: c%[1]d}, each: object.data.key == 'v%d'}}\n", j, i)
		}
		text := fmt.Sprintf("apiVersion: relapse/v1\nkind: Scenario\nname: s%d\nsetup:\n%sexpect:\n%s", i, &applies, &checks)
		must(0, os.WriteFile(filepath.Join(dir, fmt.Sprintf("s%d.yaml", i)), []byte(text), 0o644))
	}
	return dir
}

// bareLoop makes the scenarios' creates, gets and deletes one after another, and waits for nothing.
func bareLoop(b *testing.B, plane *controlplane.Plane, prefix string, rounds int) (ended time.Time) {
	core, ctx := plane.Kube.Typed.CoreV1(), b.Context()
	for i := range rounds {
		name := fmt.Sprint(prefix, "-", i)
		must(core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}))
		for j := range objectsEach {
			must(core.ConfigMaps(name).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("c", j)}, Data: map[string]string{"key": "v"}}, metav1.CreateOptions{}))
		}
		for j := range objectsEach {
			must(core.ConfigMaps(name).Get(ctx, fmt.Sprint("c", j), metav1.GetOptions{}))
		}
		must(0, core.Namespaces().Delete(ctx, name, metav1.DeleteOptions{}))
	}
	return time.Now()
}

// profiled returns once no namespace is terminating, so that the next work starts on an idle cluster.
func profiled(b *testing.B, plane *controlplane.Plane, work func() (ended time.Time)) profile {
	first, started := serverTotals(b, plane), time.Now()
	worked := work().Sub(started)
	for len(must(plane.Kube.Typed.CoreV1().Namespaces().List(b.Context(), metav1.ListOptions{FieldSelector: "status.phase=Terminating"})).Items) > 0 {
		time.Sleep(50 * time.Millisecond)
	}
	gone, last := time.Since(started), serverTotals(b, plane)
	return profile{worked, gone, last.requests - first.requests, last.collectionRequests - first.collectionRequests, last.serverCPU - first.serverCPU}
}

func serverTotals(b *testing.B, plane *controlplane.Plane) (p profile) {
	var server cost
	server.sample(plane.APIServerPid())
	p.serverCPU = server.cpu
	for line := range strings.Lines(string(must(plane.Kube.Typed.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(b.Context())))) {
		if !strings.HasPrefix(line, "apiserver_request_total{") {
			continue
		}
		count := must(strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64))
		if p.requests += count; strings.Contains(line, `verb="DELETE"`) && strings.Contains(line, `scope="namespace"`) || strings.Contains(line, `verb="DELETECOLLECTION"`) {
			p.collectionRequests += count
		}
	}
	return p
}
