package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

func lintCommand() *cobra.Command {
	library := library()
	cmd := &cobra.Command{
		Use:               "lint FILE|DIR...",
		Short:             "Check scenario files without running them",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeScenarios,
		RunE: func(cmd *cobra.Command, args []string) error {
			var errs []error
			// Load each argument separately, since two drafts of one scenario may share a name.
			for _, arg := range args {
				list, err := library.Find(arg)
				errs = append(errs, err)
				for _, s := range list {
					if _, err := unlessInterrupted(cmd.Context(), func() (struct{}, error) { return struct{}{}, s.Check(nil) }); err != nil {
						errs = append(errs, err)
					} else {
						fmt.Fprintf(cmd.OutOrStdout(), "ok  %s\n", s.Name)
					}
				}
			}
			return errors.Join(errs...)
		},
	}
	cmd.Flags().BoolVar(&library.Workloads, "workload", false, "the files are workloads for hunt, which need no checks")
	return cmd
}
