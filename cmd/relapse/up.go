package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/relapse/relapse/internal/experiment/engine"
	"github.com/relapse/relapse/internal/experiment/harness"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/atomicfile"
	"github.com/relapse/relapse/internal/text/plaintext"
	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/internal/text/suggest"
	"github.com/relapse/relapse/reports"
)

const exitInconclusive = 3

func upCommand() *cobra.Command {
	settings, _ := harness.Defaults()
	flags := pflag.NewFlagSet("up", pflag.ContinueOnError)
	settings.WorldFlags(flags)
	var envFile, arm, from string
	cmd := &cobra.Command{
		Use:   "up [NAME|FILE]",
		Short: "Open a world to explore, the incident in progress, until Ctrl-C",
		Long: `Play a scenario's control arm and leave its world open. The env file appears once
the damage shows and any runaway is paused, and goes with the world.

Without a scenario, start an emulated Azure with a managed cluster of one pool.`,
		Example: `  relapse up nodes-missing-pool-labels --env-file relapse.env
  relapse up --from relapse-out/run.json --env-file relapse.env`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeScenarios,
		RunE: func(cmd *cobra.Command, args []string) error {
			if arms := []string{reports.Control, reports.Guarded}; !slices.Contains(arms, arm) {
				return suggest.Unknown("arm", arm, arms)
			}
			if err := settings.ReadEnvironment(flags); err != nil {
				return err
			}
			list, failedArm, err := upScenario(settings, flags, args, from)
			if err != nil {
				return err
			}
			if !cmd.Flags().Changed("arm") {
				arm = cmp.Or(failedArm, arm)
			}
			if failedArm != "" && arm == reports.Control && !flags.Changed("guard") && !flags.Changed("remedy") {
				settings.Cure = scenario.Cure{}
			}
			work, err := settings.Prepare(list)
			if err != nil {
				return err
			}
			if len(work.Jobs) != 1 {
				return fmt.Errorf("up opens one scenario in one region, on one version, and this names %d", len(work.Jobs))
			}
			if list[0].Canary() || list[0].Control.None {
				arm = reports.Guarded
			} else if arm == reports.Control && settings.Cure != (scenario.Cure{}) {
				return errors.New("the control arm has no cure; to play --guard or --remedy, add --arm guarded")
			}
			if arm == reports.Control && (settings.Target == "aks" || settings.Target == "existing") && !settings.Yes {
				return fmt.Errorf("on %s the control arm does real damage; pass --yes to play it", settings.Target)
			}
			return up(cmd.Context(), settings, work, arm, envFile, cmd.OutOrStdout())
		},
	}
	cmd.Flags().AddFlagSet(flags)
	cmd.Flags().StringVar(&envFile, "env-file", "", "write the world's export lines to this `file`, in place of standard output")
	cmd.Flags().StringVar(&arm, "arm", reports.Control, "the arm to play: control or guarded; with --from, the default is the one that failed")
	cmd.Flags().StringVar(&from, "from", "", "take params, versions and seed from a result in this `run.json`: the worst that fits")
	return cmd
}

// upScenario also returns the arm to reopen, if the scenario comes from a record.
func upScenario(settings *harness.Settings, flags *pflag.FlagSet, args []string, from string) (list []*scenario.Scenario, arm string, err error) {
	if from == "" && len(args) == 0 {
		list, err = library().Healthy()
		return list, "", err
	}
	if len(args) > 0 {
		if list, err = library().Find(args...); err != nil || from == "" {
			return list, "", err
		}
	}
	result, err := worstResult(from, func(r reports.Result) bool {
		return (list == nil || r.Scenario == list[0].Name) &&
			(!flags.Changed("region") || slices.Contains(settings.Regions, r.Region)) &&
			(!flags.Changed("seed") || r.Seed == settings.Seed) && fitsVariant(settings, r.Variant)
	})
	if err != nil {
		return nil, "", err
	}
	if list == nil {
		if list, err = library().Find(cmp.Or(result.Source, result.Scenario)); err != nil {
			return nil, "", fmt.Errorf("%s: %w; name the scenario's file after up", from, err)
		}
	}
	fmt.Fprintf(os.Stderr, "reopening %s on %s, seed %d, which was %s\n", plaintext.Line(strings.TrimSpace(strings.TrimSpace(result.Scenario+" "+result.Region)+" "+result.Variant.String())), settings.Target, result.Seed, result.Verdict)
	return list, armToReopen(result), adopt(settings, flags, result)
}

// fitsVariant lets flags choose among the results of a matrix.
func fitsVariant(settings *harness.Settings, variant reports.Variant) bool {
	for key, value := range variant {
		wanted, given := settings.Set[key]
		if key == engine.KubernetesKey && len(settings.KubernetesVersions) > 0 {
			wanted, given = strings.TrimPrefix(settings.KubernetesVersions[0], "v"), true
		}
		if given && wanted != value {
			return false
		}
	}
	return true
}

func worstResult(file string, fits func(reports.Result) bool) (reports.Result, error) {
	record, err := reports.Read(file)
	if err != nil {
		return reports.Result{}, err
	}
	results := slices.DeleteFunc(record.Results, func(r reports.Result) bool { return r.Verdict == reports.Skipped || !fits(r) })
	if len(results) == 0 {
		return reports.Result{}, fmt.Errorf("%s holds no result that ran and fits the scenario, --region and --seed, or in a matrix --kubernetes-version and --set", file)
	}
	rank := map[reports.Verdict]int{reports.Regressed: 0, reports.Inconclusive: 1, reports.Error: 2, reports.Held: 3}
	return slices.MinFunc(results, func(a, b reports.Result) int { return rank[a.Verdict] - rank[b.Verdict] }), nil
}

// armToReopen is the arm that failed, which older records name only by their verdict.
func armToReopen(result reports.Result) string {
	if result.Verdict == reports.Regressed {
		return reports.Guarded
	}
	return cmp.Or(result.FailedArm, reports.Control)
}

// adopt takes a result's settings where no flag gives others. It leaves the
// target alone: reopening a result must never create cloud resources unasked.
func adopt(settings *harness.Settings, flags *pflag.FlagSet, result reports.Result) error {
	settings.Seed = result.Seed
	if result.Region != "" {
		settings.Regions = []string{result.Region}
	}
	for name, value := range result.Params {
		if _, given := settings.Set[name]; !given && strings.Contains(value, redact.Mask) {
			fmt.Fprintf(os.Stderr, "the record does not hold the secret param %s, so it has its default; to change that, pass --set\n", plaintext.Line(name))
		} else if !given {
			_ = settings.Set.Set(name + "=" + value) // only a param with no name fails, and none can be used
		}
	}
	if version := result.Kubernetes(); version != "" && !flags.Changed("kubernetes-version") {
		release, _, _ := strings.Cut(strings.ReplaceAll(version, "+", "-"), "-")
		// A variant on aks may lack the patch, which AKS then chose.
		if asked := result.Variant[engine.KubernetesKey]; strings.Count(asked, ".") >= 2 {
			release = asked
		}
		settings.KubernetesVersions = []string{release}
	}
	settings.Cure = scenario.Cure{Guard: cmp.Or(settings.Cure.Guard, result.Guard), Remedy: cmp.Or(settings.Cure.Remedy, result.Remedy)}
	if strings.Contains(settings.Cure.Remedy, redact.Mask) {
		return errors.New("the result's remedy holds a secret, which the record does not; pass --remedy again")
	}
	return nil
}

func up(ctx context.Context, settings *harness.Settings, work harness.Work, arm, envFile string, out io.Writer) error {
	if envFile != "" {
		if err := prepareEnvFile(envFile); err != nil {
			return err
		}
	}
	screen := newScreen(ctx, settings, 1)
	defer screen.close()
	h := harness.New(settings, work)
	h.Engine.Progress, h.Engine.Out = screen.phase, filepath.Join(settings.Out, "up", h.Record().ID)
	job := work.Jobs[0]
	var written string
	defer func() { removeEnvFile(envFile, written) }()
	err := h.Open(ctx)
	if err == nil {
		err = h.Engine.Explore(ctx, job, arm, func(scene engine.Scene) error {
			screen.finished(job, func() { describe(os.Stderr, scene, envFile) })
			written = exports(scene.Env)
			if envFile == "" {
				_, err := io.WriteString(out, written)
				return err
			}
			return atomicfile.Write(envFile, []byte(written), 0o600)
		})
	}
	for _, left := range h.Close(ctx).Errors {
		err = errors.Join(err, errors.New(left))
	}
	switch {
	case errors.Is(err, world.ErrUsage):
		return err
	case errors.Is(err, engine.ErrNoDamage):
		return exitWith(exitInconclusive, err)
	case err != nil:
		return exitWith(exitError, err)
	}
	return exitWith(exitInterrupted, nil)
}

func describe(w io.Writer, scene engine.Scene, envFile string) {
	for _, check := range scene.Checks {
		fmt.Fprintf(w, "  %-9s  %s\n", check.State, plaintext.Line(strings.TrimSuffix(check.Name+": "+check.Saw, ": ")))
	}
	if scene.PausePolicy != "" {
		fmt.Fprintf(w, "  %-9s  the runaway, by the ValidatingAdmissionPolicy %s\n", "paused", scene.PausePolicy)
	}
	for _, c := range scene.Components {
		if !c.Real {
			fmt.Fprintf(w, "  %-9s  %s\n", "simulated", c.Name)
		}
	}
	how := "Paste these lines into another shell"
	if envFile != "" {
		path, _ := filepath.Abs(envFile)
		how = "In another shell: . " + shellescape.Quote(path)
	}
	fmt.Fprintf(w, "The world is open until Ctrl-C. %s\n", how)
}
