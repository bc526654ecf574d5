package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/relapse/relapse/internal/experiment/harness"
	"github.com/relapse/relapse/internal/target/world"
)

func fetchCommand() *cobra.Command {
	settings, all := harness.Defaults()
	flags := pflag.NewFlagSet("fetch", pflag.ContinueOnError)
	for _, name := range []string{"kubernetes-version", "kube-bin", "matrix", "set", "label-filter", "control"} {
		flags.AddFlag(all.Lookup(name))
	}
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "fetch [NAME|GLOB|FILE|DIR]...",
		Short: "Download and build the programs that scenarios need, and run nothing",
		Long: `Fill the cache with the versions of Kubernetes and the components that both arms of
the scenarios need on the local target, for the whole catalog by default. Each
program is printed with its version and its path.

Exit codes: 0 all are there, 2 wrong call, 4 one could not be got, 130 interrupted.`,
		Example: `  relapse fetch 'kubernetes-*'
  relapse fetch ./scenarios --kubernetes-version 1.33.4,1.34.3`,
		ValidArgsFunction: completeScenarios,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := settings.ReadEnvironment(flags); err != nil {
				return err
			}
			list, err := library().Find(args...)
			if err != nil {
				return err
			}
			work, err := settings.Prepare(list)
			if err != nil {
				return err
			}
			ctx := cmd.Context()
			settings.Status = func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), text) }
			h := harness.New(settings, work)
			defer h.Close(ctx)
			if err = h.Open(ctx); err == nil && !dryRun {
				err = h.Fetch(ctx, func(name, version, path string) { fmt.Fprintln(cmd.OutOrStdout(), name, version, path) })
			}
			if err == nil || errors.Is(err, world.ErrUsage) {
				return err
			}
			return exitWith(exitError, err)
		},
	}
	cmd.Flags().AddFlagSet(flags)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would be downloaded or built")
	return cmd
}
