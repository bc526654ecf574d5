package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/relapse/relapse/internal/results/diff"
	"github.com/relapse/relapse/internal/results/evidence"
	"github.com/relapse/relapse/internal/text/suggest"
	"github.com/relapse/relapse/reports"
)

func diffCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "List what broke, what was mended and what is missing between two runs",
		Long: `List what broke, what was mended and what is missing between two runs.

OLD and NEW are each a run.json, a JUnit file, or a folder of them.

Exit 1 if something that held in OLD does not hold in NEW, or is missing from it,
0 if not, and 2 if either cannot be read or holds no results.`,
		Example: "  relapse diff last-night relapse-out",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, paths []string) error {
			before, beforeErr := readResults(paths[0])
			after, afterErr := readResults(paths[1])
			if err := errors.Join(beforeErr, afterErr); err != nil {
				return err
			}
			d := diff.Compare(before, after)
			var err error
			switch format {
			case "text":
				_, err = fmt.Fprint(cmd.OutOrStdout(), d.Text())
			case "json":
				encoder := json.NewEncoder(cmd.OutOrStdout())
				encoder.SetIndent("", "  ")
				err = encoder.Encode(d)
			default:
				err = suggest.Unknown("output format", format, []string{"text", "json"})
			}
			if err == nil && d.Worse() {
				return exitWith(1, nil)
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&format, "output", "o", "text", "text or json")
	return cmd
}

func readResults(path string) (reports.Run, error) {
	set := evidence.Load([]string{path}, nil)
	if len(set.Unreadable) == 0 && len(set.Run.Results)+len(set.Run.Tests) == 0 {
		return set.Run, fmt.Errorf("%s holds no results", path)
	}
	return set.Run, errors.Join(set.Unreadable...)
}
