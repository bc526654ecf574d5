package hunt

import (
	"errors"
	"fmt"
	"hash/maphash"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/experiment/harness"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/hunt/report"
	"github.com/relapse/relapse/internal/hunt/workloads"
	"github.com/relapse/relapse/internal/text/suggest"
)

// Settings is what the flags of `relapse hunt`, or their variables, say.
type Settings struct {
	*harness.Settings
	Subjects []string
	Budget   time.Duration
	// MaxFindings, if set, ends the search at that many.
	MaxFindings int
	// Found, if set, is told of each finding once it is confirmed.
	Found func(report.Finding)
}

// Defaults returns the settings of a hunt with no flags, and those flags.
func Defaults() (*Settings, *pflag.FlagSet) {
	base, runFlags := harness.Defaults()
	s, f := &Settings{Settings: base}, pflag.NewFlagSet("hunt", pflag.ContinueOnError)
	for _, name := range []string{"set", "kubernetes-version", "kube-bin", "time-scale", "shard", "out", "target", "context", "kubeconfig", "yes"} {
		f.AddFlag(runFlags.Lookup(name))
	}
	// They are accepted so that a user's own cluster is refused with the reason.
	for _, name := range []string{"target", "context", "kubeconfig", "yes"} {
		f.Lookup(name).Hidden = true
	}
	f.Lookup("kubernetes-version").Usage = "the `version` to provision, in place of the scenario's or the default"
	f.Lookup("shard").Usage = "try part `I/N` of the plans, I from 0; with N alone, I is JOB_COMPLETION_INDEX"
	f.StringSliceVar(&s.Subjects, "subject", nil, "the `name` of a program to hunt in; repeat it for more (default the scenario's)")
	f.DurationVar(&s.Budget, "budget", 10*time.Minute, "how long to try plans; learning and confirming come on top")
	f.IntVar(&s.MaxFindings, "max-findings", 0, "stop at this `number` of findings")
	f.IntVar(&s.Parallel, "parallel", min(runtime.NumCPU(), 4), "how many control planes run at once")
	f.Int64Var(&s.Seed, "seed", 1, "the scenario's seed, which also orders equally promising plans")
	return s, f
}

// Prepare loads the workload that arg names: one that ships with relapse, a scenario of
// the library's catalog, a file or a folder. Any error is a wrong call, and nothing has started.
func Prepare(s *Settings, library scenario.Library, arg string) (*Hunt, error) {
	switch {
	case s.Target != "local":
		return nil, fmt.Errorf("hunt breaks controllers and wipes their clusters, so it runs only on control planes that relapse owns: the target must be local, not %s", s.Target)
	case s.Budget <= 0:
		return nil, errors.New("--budget must be above 0")
	case s.MaxFindings < 0:
		return nil, errors.New("--max-findings cannot be negative")
	}
	input, err := findWorkload(library, arg)
	if err != nil {
		return nil, err
	}
	h := &Hunt{settings: s, library: library, workload: newWorkload(input), digestSeed: maphash.MakeSeed()}
	if h.workload.steps() == 0 {
		return nil, fmt.Errorf(`%s has no workload: put the steps that give the subject work under "exercise"`, input.Name)
	}
	if h.subjects, err = subjectsOf(input, s.Subjects); err != nil {
		return nil, err
	}
	h.record = report.New(input.Name, h.subjects, s.Seed)
	if len(input.Fault)+len(input.Remedy) > 0 {
		h.record.Notes = append(h.record.Notes, "the scenario's own fault and remedy are left out: hunt plays setup, guard and exercise")
		input.Fault, input.Remedy = nil, nil
	}
	for _, stage := range h.workload.stages[1:] {
		h.record.Steps = append(h.record.Steps, stage.String())
	}
	return h, h.layOut(input)
}

// layOut has the harness judge the settings that a hunt shares with a run.
func (h *Hunt) layOut(input *scenario.Scenario) error {
	sharded, err := h.settings.Prepare([]*scenario.Scenario{input})
	if err != nil {
		return err
	}
	// It is the plans that are sharded, and not the one job.
	whole := *h.settings.Settings
	whole.Shard = ""
	work, err := whole.Prepare([]*scenario.Scenario{input})
	if err != nil {
		return err
	} else if len(work.Jobs) != 1 {
		return errors.New("a hunt has one Kubernetes version; give --kubernetes-version at most once")
	}
	if shard := sharded.Shard; shard != nil {
		h.record.Shard = &report.Shard{Index: shard.Index, Count: shard.Count}
	}
	h.harness = harness.New(h.settings.Settings, work)
	h.job, h.engine = work.Jobs[0], h.harness.Engine
	return nil
}

func findWorkload(library scenario.Library, arg string) (*scenario.Scenario, error) {
	library.Workloads = true
	shipped := library
	if shipped.Catalog = workloads.Files(); slices.Contains(shipped.Names(), arg) {
		library = shipped
	}
	list, err := library.Find(arg)
	switch {
	case err != nil && scenario.CheckName(arg) == nil && !slices.Contains(library.Names(), arg) && !exists(arg):
		return nil, suggest.Unknown("workload or file", arg, shipped.Names())
	case err != nil:
		return nil, err
	case len(list) > 1:
		return nil, fmt.Errorf("%s names %d scenarios, and a hunt takes one", arg, len(list))
	}
	return list[0], nil
}

// subjectsOf falls back on the scenario's subject, then on its components, and then on the controller manager.
func subjectsOf(s *scenario.Scenario, named []string) ([]string, error) {
	known := append(s.ComponentNames(), programs.ControllerManager, programs.Scheduler)
	switch {
	case len(named) > 0:
	case s.Subject != "":
		named = []string{s.Subject}
	default:
		named = known[:max(1, len(s.ComponentNames()))]
	}
	for _, name := range named {
		if !slices.Contains(known, name) {
			return nil, suggest.Unknown("subject", name, known)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(named))), nil
}
