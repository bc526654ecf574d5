//go:build linux

package speed

import (
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/testenv/planetest"
	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/reports"
)

// BenchmarkDetection has a check and a bare watch see the same writes. A broken
// check stays broken, so each violation gets a new one.
func BenchmarkDetection(b *testing.B) {
	const violations = 1000
	plane, ctx := planetest.Start(b), b.Context()
	configs := plane.Kube.Typed.CoreV1().ConfigMaps("default")
	created := must(configs.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "watched"}, Data: map[string]string{"state": "good"}}, metav1.CreateOptions{}))

	delivered, detected := make(chan time.Time, 1), make(chan time.Time, 1)
	bare := must(configs.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=watched", ResourceVersion: created.ResourceVersion}))
	defer bare.Stop()
	go func() {
		for event := range bare.ResultChan() {
			if config, ok := event.Object.(*corev1.ConfigMap); ok && config.Data["state"] == "bad" {
				delivered <- time.Now()
			}
		}
	}()
	scope := world.Scope{Kube: plane.Kube, Namespace: "default", Timing: world.Timing{Scale: 1}, Secrets: &redact.Set{}}
	event := func(kind reports.EventKind, _ string) {
		if kind == reports.EventViolation {
			detected <- time.Now()
		}
	}
	always := &observe.Always{Predicate: observe.Predicate{Of: observe.Selection{APIVersion: "v1", Kind: "ConfigMap", Name: "watched"}, Each: "object.data.state == 'good'"}}
	must(0, always.Validate())

	var ours, baseline []time.Duration
	for range violations {
		observer := must(observe.Start(ctx, scope, observe.Options{Expect: []observe.Check{{Name: "good", Claim: observe.Claim{Always: always}}}, Event: event, History: io.Discard}))
		must(observer.Begin(ctx, func(observe.Check, bool) bool { return true }))
		time.Sleep(10 * time.Millisecond) // the opening of the watch is not what is being timed
		written := time.Now()
		for _, state := range []string{"bad", "good"} {
			must(configs.Patch(ctx, "watched", types.MergePatchType, fmt.Appendf(nil, `{"data":{"state":%q}}`, state), metav1.PatchOptions{}))
		}
		baseline = append(baseline, (<-delivered).Sub(written))
		select {
		case at := <-detected:
			ours = append(ours, at.Sub(written))
		case <-time.After(10 * time.Second):
		}
		observer.Close()
	}
	p99 := func(times []time.Duration) float64 {
		slices.Sort(times)
		return times[len(times)*99/100].Seconds() * 1000
	}
	ratio(b, "one-write violations made / seen", violations, float64(len(ours)), 1, "")
	ratio(b, "p99 to detection / to a bare watch", p99(ours), p99(baseline), 2, "ms")
}
