package local

import (
	"context"
	"strings"

	"github.com/relapse/relapse/internal/target/readiness"
)

// Check implements readiness.Checker.
func (t *target) Check(_ context.Context, run readiness.Demand) (report readiness.Report) {
	if t.config.KubeBin != "" {
		report = append(report, readiness.Fine("Kubernetes", "the programs in %s", t.config.KubeBin))
	}
	for _, version := range run.Kubernetes {
		subject := "Kubernetes " + strings.TrimPrefix(version, "v")
		source, err := t.store.KubernetesSource(version)
		if err != nil {
			report = append(report, readiness.Finding{State: readiness.Stops, Subject: subject, Seen: err.Error(),
				Mend: "install micromamba or Go, allow the download with RELAPSE_KUBE_MIRROR, or give --kube-bin"})
		} else {
			report = append(report, readiness.Fine(subject, "%s", source))
		}
	}
	return report
}
