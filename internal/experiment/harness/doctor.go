package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/experiment/engine"
	"github.com/relapse/relapse/internal/target"
	"github.com/relapse/relapse/internal/target/readiness"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/plaintext"
)

// Doctor says what would stop the work, and changes nothing. It takes the place
// of Open, and an error is a wrong call.
func (h *Harness) Doctor(ctx context.Context) (readiness.Report, error) {
	config := h.config()
	config.Confirm = func(string) error { return nil } // no arm will be played
	opened, err := target.Open(ctx, config)
	if errors.Is(err, world.ErrUsage) {
		return nil, h.Engine.Redacted(err)
	}
	var report readiness.Report
	if err != nil {
		report = target.Unopened(config, err)
	} else {
		h.use(opened)
		jobs := h.runnable()
		wanted := h.wants(jobs)
		demand := readiness.Demand{Kubernetes: wanted.kubernetes}
		demand.Writes, demand.Azure = h.writes(ctx, jobs)
		report = append(opened.(readiness.Checker).Check(ctx, demand), h.checkGo(ctx, wanted)...)
		if all := h.FirstJobs(); len(jobs) == 0 && len(all) > 0 {
			report = append(report, readiness.Finding{State: readiness.Stops, Subject: "scenarios", Mend: "provide what they need, or choose others",
				Seen: fmt.Sprintf("each would be skipped, as %s: %s", all[0].Scenario.Name, h.Engine.Skips(all[0]))})
		}
	}
	for i, f := range report {
		report[i].Seen, report[i].Mend = h.Engine.Secrets.String(f.Seen), h.Engine.Secrets.String(f.Mend)
	}
	return report, nil
}

// writes says whether some job changes a cluster of the user's, and whether such a job needs Azure.
func (h *Harness) writes(ctx context.Context, jobs []engine.Job) (cluster, azure bool) {
	if !h.settings.borrowed() {
		return true, true
	}
	for _, job := range jobs {
		if inAzure := slices.Contains(job.Scenario.Needs, world.Azure); (!cluster || inAzure && !azure) && h.jobWrites(ctx, job) {
			cluster, azure = true, azure || inAzure
		}
	}
	return cluster, azure
}

func (h *Harness) jobWrites(ctx context.Context, job engine.Job) bool {
	if len(h.wants([]engine.Job{job}).components) > 0 {
		return true // and to plan them would download their manifests
	}
	// A plan that fails, as on a cluster out of reach, is taken to write; the checks say why it failed.
	planned, err := h.Engine.Plan(ctx, job)
	_, skipped := errors.AsType[engine.SkipError](err)
	return !skipped && (err != nil || len(planned) > 0)
}

// checkGo finds a problem only where the work has a component that is yet to be built.
func (h *Harness) checkGo(ctx context.Context, w wanted) readiness.Report {
	var unbuilt []string
	for _, spec := range w.components {
		if (spec.Module != "" || spec.Source != "") && h.Engine.Components.Pending(spec) != "" {
			unbuilt = append(unbuilt, spec.Name)
		}
	}
	if len(unbuilt) == 0 && h.settings.Target != "local" {
		return nil
	}
	version, err := programs.GoVersion(ctx)
	switch {
	case err == nil:
		return readiness.Report{readiness.Fine("Go", "%s", version)}
	case len(unbuilt) == 0:
		return readiness.Report{readiness.Fine("Go", "%v, and no component has to be built", err)}
	}
	return readiness.Report{{State: readiness.Stops, Subject: "Go", Mend: "install Go from https://go.dev/dl",
		Seen: fmt.Sprintf("%v, and these components have to be built: %s", err, plaintext.Enumerate(withoutRepeats(unbuilt)))}}
}
