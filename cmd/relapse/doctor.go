package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/relapse/relapse/internal/experiment/harness"
)

const exitNotReady = 1

func doctorCommand() *cobra.Command {
	settings, all := harness.Defaults()
	flags := pflag.NewFlagSet("doctor", pflag.ContinueOnError)
	for _, name := range []string{
		"target", "kubernetes-version", "region", "set", "matrix", "label-filter", "control", "kube-bin", "kind-image", "kind-workers",
		"context", "kubeconfig", "arm-endpoint", "cloud", "subscription", "resource-group", "cluster", "vm-size",
	} {
		flags.AddFlag(all.Lookup(name))
	}
	cmd := &cobra.Command{
		Use:   "doctor [NAME|GLOB|FILE|DIR]...",
		Short: "Say what would stop a run on a target, and how to mend it",
		Long: `Check a target for the scenarios named, the whole catalog by default, and change
nothing. The flags and their variables are those of run.

  local     the control plane's programs, and Go
  kind      the container engine, the route back to this machine, the inotify limits
  aks       the sign-in, rights and providers; each region's version, VM size and vCPU quota
  existing  the API server, and the rights

Exit codes: 0 ready, 1 not ready, 2 wrong call, 130 interrupted.`,
		Example: `  relapse doctor --target kind
  relapse doctor nodes-pool-canary --target aks --region swedencentral --region uksouth
  relapse doctor nodes-pools-match --target existing --context production`,
		ValidArgsFunction: completeScenarios,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := settings.ReadEnvironment(flags); err != nil {
				return err
			}
			list, err := library().Find(args...)
			if err != nil {
				return err
			}
			ctx := cmd.Context()
			work, err := unlessInterrupted(ctx, func() (harness.Work, error) { return settings.Prepare(list) })
			if err != nil {
				return err
			}
			h := harness.New(settings, work)
			defer h.Close(ctx)
			report, err := h.Doctor(ctx)
			if err != nil {
				return err
			} else if ctx.Err() != nil {
				return ctx.Err()
			}
			fmt.Fprint(cmd.OutOrStdout(), report.Text())
			if !report.Ready() {
				return exitWith(exitNotReady, nil)
			}
			return nil
		},
	}
	cmd.Flags().AddFlagSet(flags)
	return cmd
}
