package scenarios

import (
	"context"
	"sync"

	"github.com/relapse/relapse/internal/experiment/engine"
	"github.com/relapse/relapse/internal/experiment/harness"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/steps"
	"github.com/relapse/relapse/internal/results/outdir"
	"github.com/relapse/relapse/reports"
)

// Options says what RunWith plays, and how. As with the flags of `relapse run`,
// a setting that is left out comes from its RELAPSE_* variable, or else has its default.
type Options struct {
	// Scenarios is names, globs, files and folders. With none, the whole catalog runs.
	Scenarios []string
	// Steps is your own steps, by the names that your files use.
	Steps Steps

	// Target is local, kind, aks or existing.
	Target string
	// Params gives values to the scenarios' params, as --set does.
	Params map[string]string
	// Guard is a file, and Remedy a shell command, to try in place of the
	// scenario's own. Either may be "none".
	Guard, Remedy string
	// Out is the folder for the arms' logs.
	Out string
	// Flags is any other flags of `relapse run` but --dry-run, such as
	// {"--context=staging", "--yes"}. The fields above win over them.
	Flags []string

	// OnResult is told of each result as it comes, one at a time.
	OnResult func(reports.Result)
}

// RunWith plays scenarios as `relapse run` does. It prints nothing, and leaves the
// record to reports.Write. An error means that nothing could be played; whether
// the scenarios held is in the record.
func RunWith(ctx context.Context, o Options) (reports.Run, error) {
	settings, work, err := harness.FromFlags(scenario.Library{Catalog: Catalog(), Kinds: steps.With(o.Steps)}, o.flags(), o.Scenarios)
	if err != nil {
		return reports.Run{}, err
	}
	h := harness.New(settings, work)
	release, err := h.TakeOut(outdir.ThisTestRun(), nil)
	if err != nil {
		return reports.Run{}, err
	}
	defer release()
	if err = h.Open(ctx); err == nil {
		var reporting sync.Mutex
		h.RunAll(ctx, func(_ engine.Job, result reports.Result) {
			if o.OnResult != nil {
				reporting.Lock()
				defer reporting.Unlock()
				o.OnResult(result)
			}
		})
	}
	return h.Close(ctx), err
}

// Run is RunWith for a run whose settings are all in the RELAPSE_* variables.
func Run(ctx context.Context, own Steps, args ...string) (reports.Run, error) {
	return RunWith(ctx, Options{Scenarios: args, Steps: own})
}

func (o Options) flags() []string {
	flags := append([]string{}, o.Flags...)
	for name, value := range map[string]string{"target": o.Target, "guard": o.Guard, "remedy": o.Remedy, "out": o.Out} {
		if value != "" {
			flags = append(flags, "--"+name+"="+value)
		}
	}
	for name, value := range o.Params {
		flags = append(flags, "--set="+name+"="+value)
	}
	return flags
}
