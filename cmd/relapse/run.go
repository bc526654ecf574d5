package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/relapse/relapse/internal/experiment/engine"
	"github.com/relapse/relapse/internal/experiment/harness"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/steps"
	"github.com/relapse/relapse/internal/results/outdir"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/plaintext"
	"github.com/relapse/relapse/reports"
	"github.com/relapse/relapse/scenarios"
)

func library() scenario.Library {
	return scenario.Library{Catalog: scenarios.Catalog(), Kinds: steps.Builtin()}
}

func completeScenarios(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return library().Names(), cobra.ShellCompDirectiveDefault
}

func runCommand() *cobra.Command {
	settings, flags := harness.Defaults()
	cmd := &cobra.Command{
		Use:   "run [NAME|GLOB|FILE|DIR]...",
		Short: "Run scenarios, the whole catalog by default",
		Long: `Run each scenario as two arms: a control that must show the damage, and a guarded
arm that must not. Each flag may also be set as a variable, such as RELAPSE_TARGET.

Exit codes: 0 held, 1 regressed, 2 wrong call, 3 inconclusive, 4 error, 130 interrupted.`,
		Example: `  relapse run 'capi-*'
  relapse run capi-set-name-selector --guard my-policy.yaml
  relapse run kubernetes-job-never-completes --kubernetes-version 1.31.4,1.32.3,1.33.4
  relapse run nodes-pool-canary --target aks --region swedencentral --repeat 3 --yes`,
		ValidArgsFunction: completeScenarios,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := settings.ReadEnvironment(flags); err != nil {
				return err
			}
			list, err := library().Find(args...)
			if err != nil {
				return err
			}
			work, err := unlessInterrupted(cmd.Context(), func() (harness.Work, error) { return settings.Prepare(list) })
			if err != nil {
				return err
			}
			return run(cmd.Context(), settings, work, cmd.OutOrStdout())
		},
	}
	cmd.Flags().AddFlagSet(flags)
	return cmd
}

func run(ctx context.Context, settings *harness.Settings, work harness.Work, out io.Writer) error {
	screen := newScreen(ctx, settings, len(work.Jobs))
	defer screen.close()
	h := harness.New(settings, work)
	h.Engine.Progress = screen.phase
	if !settings.DryRun {
		save := func(record reports.Run) error {
			record.Version = currentVersion()
			return reports.Write(settings.Out, record)
		}
		release, err := h.TakeOut(outdir.ThisProcess(), save)
		if err != nil {
			return err
		}
		defer release()
	}
	err := h.Open(ctx)
	switch {
	case errors.Is(err, world.ErrUsage):
		h.Close(ctx)
		return err
	case settings.DryRun:
		if err == nil {
			err = dryRun(ctx, h, out)
		}
		if h.Close(ctx); err != nil {
			return exitWith(exitError, err)
		}
		return nil
	case err != nil:
		screen.status(err.Error())
	default:
		if err := h.Save(); err != nil {
			h.Close(ctx)
			return err
		}
		h.RunAll(ctx, func(job engine.Job, result reports.Result) {
			screen.finished(job, func() { fmt.Fprint(out, result.Text(screen.color)) })
		})
	}
	record := h.Close(ctx)
	record.Version = currentVersion()
	screen.close()
	fmt.Fprint(out, record.Summary(screen.color))
	if err := reports.Write(settings.Out, record); err != nil {
		record.Errors = append(record.Errors, err.Error())
		return exitWith(record.ExitCode(), err)
	}
	screen.status("reports: " + filepath.Join(settings.Out, "{report.html,junit.xml,run.json}"))
	return exitWith(record.ExitCode(), nil)
}

func dryRun(ctx context.Context, h *harness.Harness, out io.Writer) error {
	for _, job := range h.FirstJobs() {
		name := plaintext.Line(strings.TrimSpace(job.Scenario.Name + " " + job.Variant.String()))
		planned, err := h.Engine.Plan(ctx, job)
		if why, skipped := errors.AsType[engine.SkipError](err); skipped {
			fmt.Fprintf(out, "%s would be skipped: it %s\n", name, why)
			continue
		} else if err != nil {
			return h.Engine.Redacted(fmt.Errorf("%s: %w", job.Scenario.Name, err))
		}
		if len(planned) == 0 {
			fmt.Fprintf(out, "%s would change nothing\n", name)
			continue
		}
		fmt.Fprintf(out, "%s would make a namespace of its own, and these changes, and then undo them:\n", name)
		for _, p := range planned {
			reach := map[bool]string{true: "cluster-wide", false: "its namespace"}[p.ClusterWide]
			fmt.Fprintf(out, "  %-8s  %-13s  %s\n", p.Phase, reach, plaintext.Line(p.Text))
		}
	}
	return nil
}
