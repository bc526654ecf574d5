package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/hunt"
	"github.com/relapse/relapse/internal/hunt/workloads"
	"github.com/relapse/relapse/internal/results/outdir"
)

func huntCommand() *cobra.Command {
	settings, flags := hunt.Defaults()
	shipped := scenario.Library{Catalog: workloads.Files()}.Names()
	cmd := &cobra.Command{
		Use:   "hunt NAME|FILE",
		Short: "Search an unmodified controller for bugs, and write each as a scenario",
		Long: `Play a scenario's exercise without faults, and then under each fault that its trace
suggests: a crash after a write, a lost reply, a watch that lags. What goes wrong is
confirmed on fresh control planes, and written to findings/ as a scenario for relapse run.
The scenario needs no checks. These workloads ship with relapse:

  ` + strings.Join(shipped, "\n  ") + `

Exit codes: 0 nothing found, 1 a finding, 2 wrong call, 3 no plan passed, 4 error, 130 interrupted.`,
		Example: `  relapse hunt my-workload.yaml --budget 5m
  relapse hunt hunt-job --kubernetes-version 1.32.3`,
		Args: cobra.ExactArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return shipped, cobra.ShellCompDirectiveDefault
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := settings.ReadEnvironment(flags); err != nil {
				return err
			}
			h, err := unlessInterrupted(cmd.Context(), func() (*hunt.Hunt, error) { return hunt.Prepare(settings, library(), args[0]) })
			if err != nil {
				return err
			}
			screen := newScreen(cmd.Context(), settings.Settings, 0)
			defer screen.close()
			record, err := h.Run(cmd.Context(), outdir.ThisProcess())
			if err != nil {
				return err
			}
			fmt.Fprint(cmd.OutOrStdout(), record.Text(settings.Out))
			screen.status("reports: " + filepath.Join(settings.Out, "{report.html,junit.xml,hunt.json}"))
			return exitWith(record.ExitCode(), nil)
		},
	}
	cmd.Flags().AddFlagSet(flags)
	return cmd
}
