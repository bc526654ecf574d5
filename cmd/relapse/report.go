package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/relapse/relapse/internal/results/evidence"
	"github.com/relapse/relapse/internal/results/outdir"
	"github.com/relapse/relapse/reports"
)

func reportCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "report RESULTS... --out DIR",
		Short: "Merge runs into one record, JUnit, Markdown and an HTML page",
		Long: `Merge runs into run.json, junit.xml, report.md and report.html.

RESULTS are run.json files, JUnit files of any tool, or folders of them. A result
given twice appears once. The exit code is 0 whatever the verdicts: to judge
them, use relapse gate. A file that cannot be read gives exit 2, and is named
in the report of the others.`,
		Example: "  relapse report nightly/* --out merged",
		Args:    needResults,
		RunE: func(cmd *cobra.Command, paths []string) error {
			set := evidence.Load(paths, nil)
			unreadable := errors.Join(set.Unreadable...)
			if set.Run.ID == "" {
				return errors.Join(unreadable, fmt.Errorf("found no results in %q", paths))
			}
			release, err := outdir.Lock(out, outdir.ThisProcess())
			if err != nil {
				return fmt.Errorf("--out: %w", err)
			}
			defer release()
			if err := outdir.CheckReports(out); err != nil {
				return fmt.Errorf("--out: %w", err)
			}
			merged := set.WithGaps()
			if err := reports.Write(out, merged); err != nil {
				return exitWith(exitError, err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s  %-10s %s\n", merged.Summary(false), "report", filepath.Join(out, "report.html"))
			return unreadable
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the `DIR` to write to")
	_ = cmd.MarkFlagRequired("out")
	_ = cmd.MarkFlagDirname("out")
	return cmd
}
