package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/cleanup/journal"
	"github.com/relapse/relapse/internal/cleanup/scratch"
	"github.com/relapse/relapse/internal/text/plaintext"
	"github.com/relapse/relapse/internal/text/redact"
)

type cleanOptions struct {
	journal.Cleaner
	expired, dryRun bool
	forget          []string
}

func cleanCommand() *cobra.Command {
	var o cleanOptions
	cmd := &cobra.Command{
		Use:   "clean",
		Short: "Undo what dead runs have left behind",
		Long: `Replay the journals of the runs that died on this machine: remove what they made,
and restore what they changed or deleted. Live runs are left alone, and so is
whatever someone else has changed since. Exit 4 lists what remains.`,
		Example: `  relapse clean
  relapse clean --expired --subscription ID --dry-run`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Azure = azure.Settings{
				Endpoint:     cmp.Or(o.Azure.Endpoint, os.Getenv("RELAPSE_ARM_ENDPOINT")),
				Subscription: cmp.Or(o.Azure.Subscription, os.Getenv("RELAPSE_SUBSCRIPTION")),
				Cloud:        cmp.Or(o.Azure.Cloud, os.Getenv("RELAPSE_CLOUD")),
				Token:        os.Getenv("RELAPSE_ARM_TOKEN"),
				CAFile:       os.Getenv("RELAPSE_ARM_CA"),
			}
			var secrets redact.Set
			secrets.Add(o.Azure.Token)
			var mu sync.Mutex
			o.Report = func(text string) {
				mu.Lock()
				defer mu.Unlock()
				fmt.Fprintln(cmd.OutOrStdout(), secrets.String(text))
			}
			code, err := o.run(cmd.Context())
			if err != nil {
				err = errors.New(secrets.String(err.Error()))
			}
			return exitWith(code, err)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.expired, "expired", false, "delete the Azure resources whose expiry tag has passed; needs no journal")
	flags.BoolVar(&o.dryRun, "dry-run", false, "print what is left, and change nothing")
	flags.StringArrayVar(&o.forget, "forget", nil, "drop the journal of `RUN` and undo nothing, when its cluster is gone for good")
	flags.StringVar(&o.Kubeconfig, "kubeconfig", "", "`FILE` to find a run's context in, if the file that it read has moved")
	flags.StringVar(&o.Azure.Subscription, "subscription", "", "subscription `ID` for --expired (RELAPSE_SUBSCRIPTION)")
	flags.StringVar(&o.Azure.Cloud, "cloud", "", "AzureCloud, AzureUSGovernment or AzureChinaCloud, for --expired (RELAPSE_CLOUD)")
	flags.StringVar(&o.Azure.Endpoint, "arm-endpoint", "", "`URL` that stands in for Azure (RELAPSE_ARM_ENDPOINT)")
	cmd.MarkFlagsMutuallyExclusive("forget", "expired")
	cmd.MarkFlagsMutuallyExclusive("forget", "dry-run")
	return cmd
}

func (o cleanOptions) run(ctx context.Context) (code int, err error) {
	var runs int
	switch {
	case o.expired:
		return o.sweep(ctx)
	case o.dryRun:
		runs, err = o.Preview(ctx)
	case len(o.forget) > 0:
		if runs, err = o.Forget(ctx, o.forget...); runs == 0 && err == nil {
			return exitUsage, fmt.Errorf("no dead run %s has a journal here; see relapse clean --dry-run", strings.Join(o.forget, " or "))
		}
	default:
		scratch.Sweep(os.TempDir())
		if runs, err = o.Clean(ctx); runs > 0 && err == nil {
			o.Report("cleaned up after " + plaintext.Count(runs, "run"))
		}
	}
	if err != nil {
		return exitError, err
	}
	if runs == 0 {
		o.Report("nothing to clean")
	}
	return 0, nil
}

func (o cleanOptions) sweep(ctx context.Context) (code int, err error) {
	az, err := azure.OpenSubscription(ctx, o.Azure)
	if errors.Is(err, azure.ErrSettings) {
		return exitUsage, err
	} else if err != nil {
		return exitError, err
	}
	found, err := journal.FindExpired(ctx, az, time.Now())
	if err != nil {
		return exitError, err
	}
	for _, spared := range found.Spared {
		o.Report("left " + spared)
	}
	switch {
	case len(found.All()) == 0:
		o.Report("nothing to remove in subscription " + az.Subscription)
	case o.dryRun:
		for _, id := range found.All() {
			o.Report("would remove " + id)
		}
	default:
		if err := found.Remove(ctx, az, o.Report); err != nil {
			return exitError, err
		}
	}
	return 0, nil
}
