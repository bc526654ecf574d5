// Package harness turns settings into a run: it lays out the jobs, opens the
// target, drives the engine and keeps the record. The command line and the
// Ginkgo suites are thin drivers of it.
package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/relapse/relapse/internal/experiment/engine"
	"github.com/relapse/relapse/internal/results/outdir"
	"github.com/relapse/relapse/internal/target"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// Harness is one run on one target.
type Harness struct {
	Engine   *engine.Engine
	settings *Settings
	work     Work
	save     func(reports.Run) error
	saves    checkpoints

	mu     sync.Mutex
	record reports.Run
}

// New starts the record. Open comes next.
func New(s *Settings, work Work) *Harness {
	now := time.Now().UTC()
	h := &Harness{settings: s, work: work, record: reports.Run{
		Format: reports.Format, ID: now.Format("20060102-150405-") + rand.String(6), StartedAt: now.Truncate(time.Second),
		Meta: map[string]string{}, Shard: work.Shard, Results: []reports.Result{},
	}}
	h.Engine = &engine.Engine{Out: s.Out, TimeScale: s.TimeScale, KeepFailed: s.KeepFailed, Trace: s.Trace, Dump: dump, Regional: !s.borrowed() && s.Target == "aks"}
	h.learnSecrets()
	return h
}

// TakeOut locks the --out folder for owner until release. From then on save, if
// set, is given the unfinished record after each result.
func (h *Harness) TakeOut(owner outdir.Owner, save func(reports.Run) error) (release func(), err error) {
	if release, err = outdir.Lock(h.settings.Out, owner); err == nil && save != nil {
		if err = outdir.CheckReports(h.settings.Out); err != nil {
			release()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("--out: %w", err)
	}
	h.save = save
	return release, nil
}

// Save writes the record so far, marked as interrupted. Call it before any job
// starts: if the process is killed, an older run's results must not pass for its own.
func (h *Harness) Save() error {
	if h.save == nil {
		return nil
	}
	record := h.Record()
	record.Interrupted = true
	if err := h.save(record); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	return nil
}

// checkpoint drops the error, which the final write will meet again and report.
func (h *Harness) checkpoint() { _ = h.Save() }

// Open connects to the target, and gets the user's consent where the work needs
// it. An error that wraps world.ErrUsage is a wrong call; after any other, each
// job has an error result.
func (h *Harness) Open(ctx context.Context) error {
	err := h.open(ctx)
	if err == nil {
		return nil
	}
	err = h.Engine.Redacted(err)
	for _, job := range h.work.Jobs {
		result := h.Engine.Blank(job)
		result.Target, result.Verdict, result.Reason = h.settings.Target, reports.Error, err.Error()
		h.record.Results = append(h.record.Results, result)
	}
	return err
}

// config is what the target is opened with.
func (h *Harness) config() world.Config {
	config := h.settings.Config
	config.RunID = h.record.ID
	config.Status = func(text string) {
		if h.settings.Status != nil {
			h.settings.Status(h.Engine.Secrets.String(text))
		}
	}
	if h.Engine.Regional || h.settings.borrowed() {
		config.PoolMachines = h.poolMachines()
	}
	return config
}

func (h *Harness) use(opened world.Target) {
	h.Engine.Target = opened
	h.Engine.Control = h.settings.Control == "always" || h.settings.Control == "auto" && !opened.Traits().UserOwned
}

func (h *Harness) open(ctx context.Context) error {
	config := h.config()
	ask := config.Confirm
	config.Confirm = func(plan string) error {
		plan = h.Engine.Secrets.String(plan)
		switch {
		case h.settings.Yes:
			config.Status(plan)
			return nil
		case ask == nil:
			return fmt.Errorf("%s\n%w: this needs confirmation, and there is no terminal: pass --yes", plan, world.ErrUsage)
		}
		return ask(plan)
	}
	for _, job := range h.FirstJobs() {
		if other := job.Scenario.OtherCure(); other != "" {
			config.Status(fmt.Sprintf("%s keeps its own %s, which may do the work; add --%[2]s none to judge yours alone", job.Scenario.Name, other))
		}
	}
	opened, err := target.Open(ctx, config)
	if err != nil {
		return err
	}
	h.use(opened)
	h.Engine.Components.Store.Status = config.Status
	if err := h.announce(h.wants(h.runnable())); err != nil {
		return fmt.Errorf("%w: %w", world.ErrUsage, err)
	}
	if !h.settings.borrowed() || h.settings.DryRun {
		return nil
	}
	return h.confirmClusterWide(ctx, config.Confirm)
}

// FirstJobs returns one job for each scenario and variant of the work.
func (h *Harness) FirstJobs() []engine.Job {
	return slices.CompactFunc(slices.Clone(h.work.Jobs), func(a, b engine.Job) bool {
		return a.Scenario == b.Scenario && maps.Equal(a.Variant, b.Variant)
	})
}

// confirmClusterWide asks before a fault reaches beyond its namespace on a user's own cluster.
// It asks for other phases too, but for the manifests and commands that the user
// has written down.
func (h *Harness) confirmClusterWide(ctx context.Context, confirm func(plan string) error) error {
	var lines []string
	for _, job := range h.runnable() {
		planned, err := h.Engine.Plan(ctx, job)
		if _, skipped := errors.AsType[engine.SkipError](err); err != nil && !skipped {
			return fmt.Errorf("%s: %w", job.Scenario.Name, err)
		}
		for _, p := range planned {
			if p.ClusterWide && (p.Phase == "fault" || !p.Verbatim) {
				lines = append(lines, fmt.Sprintf("  %s: %s", job.Scenario.Name, p.Text))
			}
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return confirm(fmt.Sprintf("These steps may reach beyond their own namespace, on %s:\n%s", cmp.Or(h.settings.Context, h.settings.Cluster), strings.Join(withoutRepeats(lines), "\n")))
}

// Run plays one job and records its result.
func (h *Harness) Run(ctx context.Context, job engine.Job) reports.Result {
	result := h.Engine.Run(ctx, job)
	result.Target = h.settings.Target
	result.Guard, result.Remedy = h.settings.Cure.Guard, h.settings.Cure.Remedy
	result.Rerun = h.settings.command("run", job, "")
	if !h.Engine.Target.Traits().UserOwned {
		result.Explore = h.settings.command("up", job, result.FailedArm)
	}
	result = h.Engine.RedactResult(result)
	h.mu.Lock()
	h.record.Results = append(h.record.Results, result)
	h.mu.Unlock()
	h.saves.request(h.checkpoint)
	return result
}

// RunAll plays the work, --parallel jobs at a time. After an interrupt it starts no more.
func (h *Harness) RunAll(ctx context.Context, finished func(engine.Job, reports.Result)) {
	var running errgroup.Group
	running.SetLimit(h.settings.Parallel)
	for _, job := range h.work.Jobs {
		running.Go(func() error {
			if ctx.Err() != nil {
				return nil
			}
			if result := h.Run(ctx, job); finished != nil {
				finished(job, result)
			}
			return nil
		})
	}
	_ = running.Wait() // a job's failure is in its result
}

// Record returns the run so far.
func (h *Harness) Record() reports.Run {
	h.mu.Lock()
	record := h.record
	record.Results = slices.Clone(record.Results)
	h.mu.Unlock()
	return h.redacted(record)
}

// Close takes the target down, to the end even after an interrupt, and returns
// the finished record.
func (h *Harness) Close(ctx context.Context) reports.Run {
	// Closing the target can take minutes, which a cancelled job does not have.
	h.saves.close(h.checkpoint)
	err := h.Engine.Components.Close()
	if h.Engine.Target != nil {
		err = errors.Join(err, h.Engine.Target.Close(context.WithoutCancel(ctx)))
	}
	record := h.Record()
	record.Interrupted = ctx.Err() != nil
	if err != nil {
		record.Errors = []string{h.Engine.Secrets.String("clean-up: " + err.Error())}
	}
	// A later job may have shown that something in an earlier one's logs is a secret.
	for _, result := range record.Results[:max(len(record.Results)-1, 0)] {
		if err := h.Engine.RedactFiles(result); err != nil {
			record.Errors = append(record.Errors, err.Error())
		}
	}
	return record
}
