package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/relapse/relapse/internal/results/evidence"
	"github.com/relapse/relapse/internal/results/gate"
	"github.com/relapse/relapse/reports"
)

func gateCommand() *cobra.Command {
	var policyFile, output string
	formats := map[string]func(gate.Decision) string{"text": gate.Decision.Text, "json": gate.Decision.JSON, "markdown": gate.Decision.Markdown}
	cmd := &cobra.Command{
		Use:   "gate --policy FILE RESULTS...",
		Short: "Block a release unless the results meet a policy",
		Long: `Block a release unless the results meet a policy.

RESULTS are run.json files, JUnit files of any tool, or folders of them.
Evidence that is missing, stale, skipped or inconclusive blocks.

Exit 0 passes and 1 blocks. 2 blocks too: the policy or a file of results could
not be read, as when it is empty or truncated.`,
		Example: "  relapse gate --policy gate.yaml relapse-out",
		Args:    needResults,
		RunE: func(cmd *cobra.Command, paths []string) error {
			render, known := formats[output]
			if !known {
				return fmt.Errorf("unknown output %q; choose text, json or markdown", output)
			}
			policy, err := gate.Load(policyFile)
			if err != nil {
				return err
			}
			set := evidence.Load(paths, func(run *reports.Run) {
				for i := range run.Results {
					run.Results[i].Arms = nil
				}
			})
			decision := policy.Judge(set, time.Now())
			if _, err := fmt.Fprint(cmd.OutOrStdout(), render(decision)); err != nil {
				return err
			}
			switch {
			case len(set.Unreadable) > 0:
				return errors.Join(set.Unreadable...)
			case !decision.Passed:
				return exitWith(1, nil)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&policyFile, "policy", "", "the policy, a YAML `FILE`")
	cmd.Flags().StringVarP(&output, "output", "o", "text", "`FORMAT`: text, json or markdown")
	_ = cmd.MarkFlagRequired("policy")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json", "markdown"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func needResults(cmd *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		return fmt.Errorf("name the results: run.json files, JUnit files, or folders of them; see %s --help", cmd.CommandPath())
	}
	return nil
}
