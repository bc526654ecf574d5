// Package suites makes Ginkgo specs of scenarios. The packages below it are the
// catalog's suites, one for each family; a suite of your own takes as little:
//
//	func TestChaos(t *testing.T) {
//		suites.Run(t, suites.Suite{Name: "chaos", Scenarios: []string{"./scenarios"}})
//	}
//
// Register adds the same specs to a Ginkgo suite that you already have.
//
// Settings come from the environment: RELAPSE_TARGET for --target, and so on.
package suites

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	"github.com/onsi/gomega"

	"github.com/relapse/relapse/internal/experiment/engine"
	"github.com/relapse/relapse/internal/experiment/harness"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/steps"
	"github.com/relapse/relapse/reports"
	"github.com/relapse/relapse/scenarios"
)

// Suite is a set of scenarios to run as specs.
type Suite struct {
	Name string
	// Scenarios is names, globs, files and folders, as `relapse run` takes them.
	Scenarios []string
	// Steps is your own steps, by the names that your files use.
	Steps scenarios.Steps
	// Assertions add checks in Go to those in the files.
	Assertions []Assertion
}

// cleanUpGrace is how long Ginkgo waits for a world to be taken down after an interrupt.
const cleanUpGrace = 30 * time.Minute

// Run is the whole of a suite's test function. It makes a spec of each scenario,
// region and repetition, runs the package's specs, and writes the same reports
// as `relapse run`.
//
// A suite in which no scenario ran fails, unless RELAPSE_MAY_SKIP is true.
func Run(t *testing.T, suite Suite) {
	t.Helper()
	settings, work, err := suite.prepare()
	if errors.Is(err, harness.ErrNoMatch) && maySkip() {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	settings.Status = func(text string) { fmt.Fprintln(os.Stderr, text) }
	h := harness.New(settings, work)
	// The target outlives the spec that happens to open it.
	life, end := context.WithCancel(context.Background())
	defer end()
	open := sync.OnceValue(func() error { return h.Open(life) })

	ginkgo.Describe(suite.Name, func() {
		for _, job := range work.Jobs {
			decorators := []any{ginkgo.Label(job.Scenario.Labels...), ginkgo.GracePeriod(cleanUpGrace)}
			if settings.Target != "local" {
				decorators = append(decorators, ginkgo.Serial) // one process, so one cluster
			}
			ginkgo.It(specName(job, settings.Repeat), append(decorators, func(ctx ginkgo.SpecContext) {
				release := context.AfterFunc(ctx, end)
				err := open()
				release()
				if err != nil {
					ginkgo.Fail(err.Error())
				}
				conclude(h.Run(ctx, job))
			})...)
		}
	})
	ginkgo.ReportAfterSuite("relapse", func(report ginkgo.Report) {
		ran := slices.ContainsFunc(report.SpecReports, func(spec types.SpecReport) bool {
			return slices.Equal(spec.ContainerHierarchyTexts, []string{suite.Name}) && spec.State.Is(types.SpecStatePassed|types.SpecStateFailureStates)
		})
		if !ran && len(work.Jobs) > 0 && !maySkip() && !report.SuiteConfig.DryRun {
			ginkgo.Fail(nothingRan)
		}
	})
	var interrupted bool
	ginkgo.ReportAfterEach(func(spec ginkgo.SpecReport) {
		interrupted = interrupted || spec.State.Is(types.SpecStateInterrupted|types.SpecStateTimedout)
	})
	gomega.RegisterFailHandler(ginkgo.Fail)
	share := fmt.Sprintf("%s-%d", suite.Name, ginkgo.GinkgoParallelProcess())
	release, err := takeOut(h, settings.Out, share)
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	ginkgo.RunSpecs(t, suite.Name, inTime(t, settings.Target))

	record := h.Close(context.Background())
	record.Interrupted = interrupted
	for _, left := range record.Errors {
		t.Error(left)
	}
	if err := writeShare(settings.Out, share, record); err != nil {
		t.Error(err)
	}
}

// inTime has Ginkgo stop before `go test` would kill the process, which would
// leave the clean-up undone.
func inTime(t *testing.T, target string) types.SuiteConfig {
	t.Helper()
	config, _ := ginkgo.GinkgoConfiguration()
	deadline, limited := t.Deadline()
	if !limited {
		return config
	}
	left := time.Until(deadline)
	if target == "aks" && left < cleanUpGrace {
		t.Fatalf("go test would end this run in %s, too soon to make and delete a cluster; pass -timeout 3h", left.Round(time.Minute))
	}
	// Ginkgo's default of an hour gives way to go test's -timeout; its own flag does not.
	usable := left - min(cleanUpGrace, left/4)
	if config.Timeout == types.NewDefaultSuiteConfig().Timeout || config.Timeout > usable {
		config.Timeout = usable
	}
	return config
}

func (s Suite) prepare() (*harness.Settings, harness.Work, error) {
	settings, work, err := harness.FromEnvironment(scenario.Library{Catalog: scenarios.Catalog(), Kinds: steps.With(s.Steps)}, s.Scenarios)
	if err != nil {
		return nil, work, err
	}
	for _, assertion := range s.Assertions {
		// Where a filter or a shard has left jobs out, a name may rightly match none.
		whole := settings.LabelFilter == "" && work.Shard == nil
		if whole && !slices.ContainsFunc(work.Jobs, assertion.appliesTo) {
			return nil, work, fmt.Errorf("assertion %q is for %q, which matches no scenario of the suite", assertion.Name, assertion.Scenario)
		}
		for i, job := range work.Jobs {
			if assertion.appliesTo(job) {
				work.Jobs[i].Assertions = append(job.Assertions, engine.Assertion{Name: assertion.Name, Test: assertion.test})
			}
		}
	}
	return settings, work, nil
}

func specName(job engine.Job, repeat int) string {
	name := job.Name()
	if repeat > 1 {
		name += fmt.Sprintf(" seed %d", job.Seed)
	}
	return name
}

func conclude(result reports.Result) {
	switch result.Verdict {
	case reports.Held:
		ginkgo.GinkgoWriter.Print(result.Text(false))
	case reports.Skipped:
		ginkgo.Skip(result.Reason)
	default:
		ginkgo.Fail(result.Text(false))
	}
}

const nothingRan = "no scenario ran, so nothing was checked; set RELAPSE_MAY_SKIP=true to allow that"

func maySkip() bool { return os.Getenv("RELAPSE_MAY_SKIP") == "true" }
