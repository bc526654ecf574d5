package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/plaintext"
	"github.com/relapse/relapse/internal/text/suggest"
)

type listed struct {
	Name     string            `json:"name"`
	Summary  string            `json:"summary"`
	Incident string            `json:"incident"`
	Labels   []string          `json:"labels"`
	Needs    []world.Need      `json:"needs"`
	Params   map[string]string `json:"params"`
	Subject  string            `json:"subject"`
	// Real is for the local target.
	Real bool `json:"real"`
}

func listCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:               "list [NAME|GLOB|FILE|DIR]...",
		Short:             "List scenarios, the catalog by default",
		ValidArgsFunction: completeScenarios,
		RunE: func(cmd *cobra.Command, args []string) error {
			list, err := library().Find(args...)
			if err != nil {
				return err
			}
			switch format {
			case "text":
				table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
				fmt.Fprintln(table, "NAME\tLABELS\tSUMMARY")
				for _, s := range list {
					fmt.Fprintf(table, "%s\t%s\t%s\n", s.Name, plaintext.Line(strings.Join(s.Labels, ",")), plaintext.Line(s.Summary))
				}
				return table.Flush()
			case "json":
				entries := make([]listed, len(list))
				for i, s := range list {
					entries[i] = listed{s.Name, s.Summary, s.Incident, append([]string{}, s.Labels...), append([]world.Need{}, s.Needs...), s.ArmParams(nil, true), s.Subject, s.SubjectIsProgram()}
				}
				encoder := json.NewEncoder(cmd.OutOrStdout())
				encoder.SetIndent("", "  ")
				return encoder.Encode(entries)
			}
			return suggest.Unknown("output format", format, []string{"text", "json"})
		},
	}
	cmd.Flags().StringVarP(&format, "output", "o", "text", "text or json")
	return cmd
}
