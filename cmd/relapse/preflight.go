package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/diagnose/audit"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/diagnose/inventory"
	"github.com/relapse/relapse/internal/diagnose/survey"
)

func preflightCommand() *cobra.Command {
	var (
		live       liveFlags
		parameters []string
	)
	cmd := &cobra.Command{
		Use:   "preflight [FILE|-]...",
		Short: "Stop a scale-up or an apply that would drop a subnet or its route table",
		Long: `Stop a scale-up or an apply that would drop a subnet or its route table.

Without a file it reads the network that AKS made for --cluster, and names the
subnets that a scale-up could delete. With a Terraform plan as JSON, an ARM what-if
result or a template, it names the subnets, route tables, security groups and NAT
gateways that would go. It changes nothing.

Exit codes: 0 go on, 1 something is at risk, 2 a wrong call or unreadable input,
3 not everything could be checked.`,
		Example: `  relapse preflight --subscription ID --resource-group prod --cluster prod && az aks scale ...
  tofu show -json plan | relapse preflight - && tofu apply plan`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			inv, err := newInventory(parameters)
			if err != nil {
				return err
			}
			unreadable := inv.Load(cmd.Context(), paths, cmd.InOrStdin())
			var report audit.Report
			if len(paths) == 0 {
				report, err = preflightScaleUp(cmd, &live, inv)
			} else {
				report, err = preflightApply(cmd, &live, inv, unreadable)
			}
			if err != nil {
				return err
			}
			if err := report.WritePreflight(cmd.OutOrStdout()); err != nil {
				return exitWith(exitError, err)
			}
			return exitWith(report.PreflightExitCode(), joinUnreadable(unreadable))
		},
	}
	live.registerAzure(cmd)
	cmd.Flags().StringArrayVar(&parameters, "parameter", nil, "`NAME=VALUE` for a parameter of the ARM templates; repeatable")
	return cmd
}

func preflightScaleUp(cmd *cobra.Command, live *liveFlags, inv *inventory.Inventory) (audit.Report, error) {
	az, err := readNetworks(cmd, live, inv)
	if err != nil {
		return audit.Report{}, err
	}
	return audit.BeforeScaleUp(inv, hazards.Pool{ID: az.ClusterID(), NodeResourceGroup: az.NodeResourceGroup}), nil
}

// preflightApply reads Azure only for a template. A plan and a what-if result hold the present state themselves.
func preflightApply(cmd *cobra.Command, live *liveFlags, inv *inventory.Inventory, unreadable []inventory.Unreadable) (audit.Report, error) {
	templates := len(inv.Deployments()) > 0
	if len(unreadable) == 0 && !templates && inv.Plans == 0 {
		return audit.Report{}, errors.New("the input holds no plan, what-if result or template; make one with: tofu show -json PLAN")
	}
	if templates && (live.namesAzure() || live.azureSettings().Cluster != "") {
		if _, err := readNetworks(cmd, live, inv); err != nil {
			return audit.Report{}, err
		}
	}
	return audit.BeforeApply(inv, unreadable), cmd.Context().Err()
}

func readNetworks(cmd *cobra.Command, live *liveFlags, inv *inventory.Inventory) (*azure.Client, error) {
	settings := live.azureSettings()
	if settings.Cluster == "" {
		return nil, errors.New("name the AKS cluster with --subscription, --resource-group and --cluster, or give the plan of an apply")
	}
	az, err := azure.Open(cmd.Context(), settings)
	if err != nil {
		return nil, err
	}
	return az, survey.Networks(cmd.Context(), az, inv)
}
