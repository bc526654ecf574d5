//go:build linux

package speed

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/relapse/relapse/reports"
)

// The workload waits on no timer: it is the controllers' and the scheduler's own round trips.
const rollouts = `
apiVersion: relapse/v1
kind: Scenario
name: rollouts
needs: [nodes]
exercise:
  - apply:
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 60
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {terminationGracePeriodSeconds: 0, containers: [{name: web, image: pause}]}
  - wait: &done
      of: &web {apiVersion: apps/v1, kind: Deployment, name: web}
      each: object.status.?observedGeneration.orValue(0) == object.metadata.generation && ['replicas', 'updatedReplicas', 'readyReplicas'].all(n, object.status[?n].orValue(0) == 60)
      within: 5m
  - patch: {of: *web, merge: {spec: {template: {metadata: {labels: {round: "1"}}}}}}
  - wait: *done
  - patch: {of: *web, merge: {spec: {template: {metadata: {labels: {round: "2"}}}}}}
  - wait: *done
expect: [{name: done, eventually: *done}]
`

func BenchmarkIdleProxy(b *testing.B) {
	file := filepath.Join(b.TempDir(), "rollouts.yaml")
	must(0, os.WriteFile(file, []byte(rollouts), 0o644))
	exercise := func(flags ...string) float64 {
		out := b.TempDir()
		run(b, append(flags, file, "--out", out)...)
		phases := must(reports.Read(filepath.Join(out, "run.json"))).Results[0].Arms[0].Phases
		return phases[slices.IndexFunc(phases, func(p reports.Phase) bool { return p.Name == "exercise" })].Seconds
	}
	var direct, proxied []float64
	for range 3 {
		direct, proxied = append(direct, exercise()), append(proxied, exercise("--trace"))
	}
	ratio(b, "a workload through the proxy / without it", slices.Min(proxied), slices.Min(direct), 1.1, "s")
}
