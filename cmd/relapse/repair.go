package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/cleanup/journal"
	"github.com/relapse/relapse/internal/diagnose/remedy"
	"github.com/relapse/relapse/internal/text/plaintext"
)

func repairCommand() *cobra.Command {
	var (
		live    liveFlags
		apply   bool
		replace string
		watch   time.Duration
		nodes   = remedy.Nodes{InPlace: true}
	)
	cmd := &cobra.Command{
		Use:   "repair --context NAME [--apply]",
		Short: "Cure what check finds in a live cluster",
		Long: `Cure what check finds in a live cluster.

It prints a plan and changes nothing. With --apply it pauses runaway MachineSets
and MachineDeployments and, where --cluster names the AKS cluster, clears failed
scales, detaches orphaned disks, and relabels or replaces drifted nodes. It looks
again just before each change, and verifies it. A disk that the CSI driver cannot be
asked to detach may come back from a driver's cache: repair says so, and watches it.

Exit 0 is a plan printed or carried out, 2 a wrong call, and 4 a part that could
not be planned or did not work.`,
		Example: "  relapse repair --context prod --subscription ID --resource-group prod --cluster prod --apply",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := nodes.Replace.UnmarshalText([]byte(replace)); err != nil {
				return fmt.Errorf("--replace: %w", err)
			}
			if nodes.MaxUnavailable < 1 {
				return errors.New("--max-unavailable must be at least 1")
			}
			if watch < 0 {
				return errors.New("--watch must not be negative")
			}
			ctx := cmd.Context()
			named, cluster, err := live.openKube()
			if err != nil {
				return err
			}
			if nodes.Azure, err = live.openAzure(ctx, cluster); err != nil {
				return err
			}
			nodes.Logf = log.New(cmd.ErrOrStderr(), "", 0).Printf

			r := repairs{out: log.New(cmd.OutOrStdout(), "", 0), nodes: nodes, watch: watch}
			run := repairRun(nodes.Azure)
			if apply {
				r.unfinished = finishEarlierRepair(ctx, run, live.kubeconfig, live.azureSettings(), nodes.Logf)
			} else if journal.Dead(run) {
				r.say("PLAN", "an earlier repair did not finish: first lift its cordons and restore its pool's count")
				r.planned++
			}
			undo := journal.New(ctx, run)
			scope := undo.Scope(journal.Site{
				Kube: cluster, Context: named, Azure: nodes.Azure, DefaultTimeout: remedy.BusyTimeout,
			})
			r.nodes.Journal, r.nodes.Skip = scope.Capacity, func(why string) { r.say("SKIP", why) }
			if r.nodes.Kube, err = scope.Cordons(); err == nil {
				err = r.run(ctx, apply)
			}
			// After an interrupt too, no node stays closed and no pool short.
			if err = errors.Join(err, undo.Close(context.WithoutCancel(ctx))); err != nil {
				return exitWith(exitError, err)
			}
			return nil
		},
	}
	live.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&apply, "apply", false, "carry the plan out")
	flags.StringVar(&replace, "replace", string(remedy.Recreate), "`HOW` to replace a node that cannot be relabelled: recreate, through the pool's API, or reimage")
	flags.IntVar(&nodes.MaxUnavailable, "max-unavailable", 1, "have at most `N` nodes of a pool out of service, counting those that are not Ready")
	flags.DurationVar(&nodes.DrainTimeout, "drain-timeout", 10*time.Minute, "how long a node's pods may take to leave")
	flags.DurationVar(&watch, "watch", remedy.DiskCacheLifetime, "how long to watch a disk that may come back, and detach it again; 0 is not at all")
	flags.BoolVar(&nodes.Force, "force", false, "evict even pods that no controller will make again")
	_ = cmd.RegisterFlagCompletionFunc("replace", cobra.FixedCompletions([]string{string(remedy.Recreate), string(remedy.Reimage)}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// repairRun names the journal after the AKS cluster, so that a repair finds what an earlier one left.
func repairRun(az *azure.Client) string {
	if az == nil {
		return "repair"
	}
	sum := sha256.Sum256([]byte(strings.ToLower(az.Endpoint() + az.ClusterID())))
	return fmt.Sprintf("repair-%s-%x", az.Cluster, sum[:4])
}

// finishEarlierRepair does what `relapse clean` would for a repair that died. A
// pool that it left short would otherwise look whole, and lose another node.
func finishEarlierRepair(ctx context.Context, run, kubeconfig string, settings azure.Settings, logf func(string, ...any)) error {
	if journal.Alive(run) {
		return errors.New("another repair of this cluster is running on this machine")
	}
	cleaner := journal.Cleaner{Kubeconfig: kubeconfig, Azure: settings, Report: func(text string) { logf("earlier repair: %s", text) }}
	_, err := cleaner.Clean(ctx, run)
	return err
}

// repairs gathers the plans of all the remedies, which take their clients from nodes.
type repairs struct {
	out   *log.Logger
	nodes remedy.Nodes
	watch time.Duration
	// unfinished is why an earlier repair could not be brought to its end.
	unfinished error

	planned, skipped int
	cures            []func(context.Context) error
	errs             []error
	// watchDisks, if set, runs last, since it mostly waits.
	watchDisks func(context.Context) error
}

// run goes on past a remedy that fails, as the others do not depend on it.
func (r *repairs) run(ctx context.Context, apply bool) error {
	// A runaway costs by the second, and a Failed pool cannot replace its nodes.
	r.planRunaways(ctx)
	switch {
	case r.unfinished != nil:
		r.errs = append(r.errs, fmt.Errorf("nodes, disks and pools are left alone: %w", r.unfinished))
	case r.nodes.Azure == nil:
		r.say("SKIP", "nodes, disks and pools: name the AKS cluster with --subscription, --resource-group and --cluster")
	default:
		r.planScales(ctx)
		r.planDisks(ctx)
		r.planNodes(ctx)
	}
	switch {
	case r.planned == 0 && len(r.errs) > 0:
	case r.planned == 0 && r.skipped > 0:
		r.out.Printf("Nothing to repair automatically; %d left alone.\n", r.skipped)
	case r.planned == 0:
		r.out.Println("Nothing to repair.")
	case !apply:
		r.out.Printf("%s planned, nothing changed. Add --apply to go ahead.\n", plaintext.Count(r.planned, "repair"))
	default:
		for _, cure := range r.cures {
			if ctx.Err() == nil {
				r.errs = append(r.errs, cure(ctx))
			}
		}
		if r.watchDisks != nil && ctx.Err() == nil {
			r.errs = append(r.errs, r.watchDisks(ctx))
		}
	}
	return errors.Join(append(r.errs, ctx.Err())...)
}

func (r *repairs) say(label, text string) {
	r.out.Printf("%-5s %s\n", label, plaintext.Line(text))
}

// addPlan prints one remedy's plan, and keeps its cure for later.
func addPlan[Repair fmt.Stringer](r *repairs, todo []Repair, skipped []string, err error, cure func(context.Context) error) {
	if err != nil {
		r.errs = append(r.errs, err)
		return
	}
	for _, repair := range todo {
		r.say("PLAN", repair.String())
	}
	for _, why := range skipped {
		r.say("SKIP", why)
	}
	r.planned, r.skipped = r.planned+len(todo), r.skipped+len(skipped)
	if len(todo) > 0 {
		r.cures = append(r.cures, cure)
	}
}

func (r *repairs) done(format string, names []string, err error) error {
	for _, name := range names {
		r.say("DONE", fmt.Sprintf(format, name))
	}
	return err
}

func (r *repairs) planRunaways(ctx context.Context) {
	runaways := remedy.Runaways{Kube: r.nodes.Kube, Logf: r.nodes.Logf}
	plan, err := runaways.Plan(ctx)
	addPlan(r, plan, nil, err, func(ctx context.Context) error {
		paused, err := runaways.Apply(ctx, plan)
		for _, p := range paused {
			r.say("DONE", fmt.Sprintf("%s %s/%s is paused", p.Kind, p.Namespace, p.Name))
			r.surplus("MachineSet", p.SurplusSets)
			r.surplus("Machine", p.Surplus)
		}
		return err
	})
}

func (r *repairs) surplus(kind string, names []string) {
	if len(names) > 0 {
		r.say("", plaintext.Count(len(names), "surplus "+kind)+", yours to delete: "+strings.Join(names, " "))
	}
}

func (r *repairs) planScales(ctx context.Context) {
	scales := remedy.Scales{Kube: r.nodes.Kube, Azure: r.nodes.Azure, Logf: r.nodes.Logf}
	plan, err := scales.Plan(ctx)
	addPlan(r, plan.Repairs, plan.Skipped, err, func(ctx context.Context) error {
		cleared, err := scales.Apply(ctx, plan)
		return r.done("pool %s is no longer Failed; remove the cause before you scale it again", cleared, err)
	})
}

func (r *repairs) planDisks(ctx context.Context) {
	disks := remedy.Disks{Kube: r.nodes.Kube, Azure: r.nodes.Azure, Logf: r.nodes.Logf}
	plan, err := disks.Plan(ctx)
	addPlan(r, plan.Repairs, plan.Skipped, err, func(ctx context.Context) error {
		detached, err := disks.Apply(ctx, plan)
		for _, d := range detached {
			r.say("DONE", fmt.Sprintf("disk %s is detached", d.Disk))
			if d.MayReturn {
				r.say("WARN", d.Warning())
				r.watchDisks = func(ctx context.Context) error { return r.watchForReturns(ctx, disks, detached) }
			}
		}
		return err
	})
}

func (r *repairs) watchForReturns(ctx context.Context, disks remedy.Disks, detached []remedy.Detached) error {
	if r.watch > 0 {
		r.say("", fmt.Sprintf("watching until each such disk has stayed away for %s, is deleted or is in use", r.watch))
	}
	err := disks.Watch(ctx, detached, r.watch)
	switch {
	case err != nil:
	case r.watch < remedy.DiskCacheLifetime:
		r.say("WARN", "--watch is shorter than a driver's cache lasts; run relapse check again after the time above")
	default:
		r.say("DONE", "the watch is over, and no detached disk is back unused")
	}
	return err
}

func (r *repairs) planNodes(ctx context.Context) {
	plan, err := r.nodes.Plan(ctx)
	addPlan(r, plan.Repairs, plan.Skipped, err, func(ctx context.Context) error {
		fixed, err := r.nodes.Apply(ctx, plan)
		return r.done("node %s is relabelled or replaced, and matches its pool", fixed, err)
	})
}
