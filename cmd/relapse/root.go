package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "relapse",
		Short:         "Replay Kubernetes and AKS incidents, and prove that their guards and remedies hold",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(
		runCommand(),
		doctorCommand(),
		upCommand(),
		huntCommand(),
		fetchCommand(),
		listCommand(),
		newCommand(),
		lintCommand(),
		schemaCommand(),
		gateCommand(),
		reportCommand(),
		diffCommand(),
		checkCommand(),
		preflightCommand(),
		repairCommand(),
		cleanCommand(),
		versionCommand(),
	)
	return root
}
