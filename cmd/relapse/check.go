package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/diagnose/audit"
	"github.com/relapse/relapse/internal/diagnose/inventory"
	"github.com/relapse/relapse/internal/diagnose/survey"
	"github.com/relapse/relapse/internal/text/plaintext"
)

func checkCommand() *cobra.Command {
	var (
		live       liveFlags
		strict     bool
		output     string
		parameters []string
	)
	formats := map[string]func(audit.Report, io.Writer) error{
		"text": audit.Report.WriteText, "json": audit.Report.WriteJSON,
		"junit": func(r audit.Report, w io.Writer) error { return r.WriteJUnit(w, strict) },
	}
	cmd := &cobra.Command{
		Use:   "check [FILE|DIR|-]... | --context NAME",
		Short: "Check your own files or cluster for the causes of the catalog's incidents",
		Long: `Check your own files or cluster for the causes of the catalog's incidents.

It reads manifests, the output of kubectl get, kubectl describe node and az, ARM
templates and what-if results, and Terraform plans and states as JSON, and joins
what it finds across them.
With --context it reads a live cluster, and Azure where --cluster names it, and
changes nothing. It lists what it could not check, and the input it would need.

Exit codes: 0 no findings or only warnings, 1 a finding of severity error,
2 unreadable input, 3 input with nothing that any rule can check.`,
		Example: `  helm template my-chart | relapse check -
  relapse check nodes.json pools.json
  terraform show -json tfplan | relapse check -
  relapse check main.json vnet.json --parameter prefix=prod
  relapse check --context prod --subscription ID --resource-group prod --cluster prod`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			write, known := formats[output]
			switch {
			case !known:
				return fmt.Errorf("unknown output %q; choose text, json or junit", output)
			case live.context == "" && len(paths) == 0:
				return errors.New("name files or folders, - for standard input, or a cluster with --context")
			case live.context == "" && (live.namesAzure() || live.kubeconfig != ""):
				return errors.New("the flags that name a cluster need --context; to check files against Azure, add the output of az to them")
			}
			inv, err := newInventory(parameters)
			if err != nil {
				return err
			}
			unreadable := inv.Load(cmd.Context(), paths, cmd.InOrStdin())
			if live.context != "" {
				if err := collect(cmd.Context(), &live, inv); err != nil {
					return err
				}
			}
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			report := audit.Run(inv, unreadable)
			if err := write(report, cmd.OutOrStdout()); err != nil {
				return exitWith(exitError, err)
			}
			return exitWith(report.ExitCode(strict), joinUnreadable(unreadable))
		},
	}
	live.register(cmd)
	cmd.Flags().BoolVar(&strict, "strict", false, "exit 1 on a warning, or on anything that was not checked")
	cmd.Flags().StringArrayVar(&parameters, "parameter", nil, "`NAME=VALUE` for a parameter of the ARM templates, as az deployment takes it; repeatable")
	cmd.Flags().StringVarP(&output, "output", "o", "text", "`FORMAT`: text, json or junit")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json", "junit"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func newInventory(parameters []string) (*inventory.Inventory, error) {
	inv := &inventory.Inventory{Parameters: map[string]string{}}
	for _, parameter := range parameters {
		name, value, ok := strings.Cut(parameter, "=")
		if !ok || name == "" {
			return nil, errors.New("--parameter takes NAME=VALUE; give a parameter file as an argument, like any other file")
		}
		// ARM ignores the case of names, and the last value wins.
		maps.DeleteFunc(inv.Parameters, func(given, _ string) bool { return strings.EqualFold(given, name) })
		inv.Parameters[name] = value
	}
	return inv, nil
}

func joinUnreadable(unreadable []inventory.Unreadable) (err error) {
	for _, u := range unreadable {
		err = errors.Join(err, errors.New(plaintext.Line(u.Error())))
	}
	return err
}

func collect(ctx context.Context, live *liveFlags, inv *inventory.Inventory) error {
	_, cluster, err := live.openKube()
	if err != nil {
		return err
	}
	az, err := live.openAzure(ctx, cluster)
	if azure.Status(err) == http.StatusForbidden {
		inv.AddGap(inventory.Gap{Kind: inventory.ManagedClusters, Why: azure.Explain(err).Error(), Supply: survey.AzureRole})
	} else if err != nil {
		return err
	}
	return survey.Collect(ctx, cluster, az, inv)
}
