package existing

import (
	"context"

	"github.com/relapse/relapse/internal/target/readiness"
	"github.com/relapse/relapse/internal/target/shared"
)

// Check implements readiness.Checker.
func (t *target) Check(ctx context.Context, run readiness.Demand) readiness.Report {
	survey, report := shared.CheckCluster(ctx, t.kube, run.Writes)
	if t.azure == nil {
		return report
	}
	az, managed := shared.CheckManagedCluster(ctx, t.azure, t.config.ResourceGroup, t.config.Cluster, run.Writes && run.Azure)
	if az != nil && len(survey.Nodes) > 0 {
		if err := az.SameCluster(t.context.Name, survey.Nodes); err != nil {
			managed = append(managed, readiness.Finding{State: readiness.Stops, Subject: "managed cluster", Seen: err.Error(),
				Mend: "give the --context and the --cluster of one cluster"})
		}
	}
	return append(report, managed...)
}
