package suites

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/onsi/ginkgo/v2"

	"github.com/relapse/relapse/internal/experiment/harness"
	"github.com/relapse/relapse/reports"
)

// Register adds a suite's specs to a Ginkgo suite that you already have. Call it
// where you would call Describe, but not inside an Ordered container:
//
//	var _ = suites.Register(suites.Suite{Name: "chaos", Scenarios: []string{"./scenarios"}})
//
// It adds no suite-level node, and leaves RunSpecs to you. The specs run in order
// in one process, which opens the target for the first of them, closes it after
// the last, and writes the same reports as Run. A mistake in the settings or the
// scenarios becomes a failing spec.
//
// Keep Ginkgo's timeout below that of `go test`, which kills the process with no clean-up.
func Register(suite Suite) bool {
	return ginkgo.Describe(suite.Name, ginkgo.Offset(1), func() {
		settings, work, err := suite.prepare()
		if err != nil {
			ginkgo.It("loads its scenarios", func() {
				if errors.Is(err, harness.ErrNoMatch) && maySkip() {
					ginkgo.Skip(err.Error())
				}
				ginkgo.Fail(err.Error())
			})
			return
		}
		decorators := []any{ginkgo.Ordered, ginkgo.ContinueOnFailure}
		if settings.Target != "local" {
			decorators = append(decorators, ginkgo.Serial)
		}
		ginkgo.Describe("on "+settings.Target, append(decorators, func() { orderedSpecs(settings, work) })...)
	})
}

func orderedSpecs(settings *harness.Settings, work harness.Work) {
	var (
		h           *harness.Harness
		share       string
		end         context.CancelFunc
		interrupted atomic.Bool
	)
	ginkgo.BeforeAll(func(ctx ginkgo.SpecContext) {
		settings.Status = func(text string) { fmt.Fprintln(os.Stderr, text) }
		h = harness.New(settings, work)
		share = fmt.Sprintf("%s-%d", strings.Join(ginkgo.CurrentSpecReport().ContainerHierarchyTexts, " "), ginkgo.GinkgoParallelProcess())
		// The target outlives this node, unless it is interrupted while it opens.
		var life context.Context
		life, end = context.WithCancel(context.Background())
		defer context.AfterFunc(ctx, end)()
		release, err := takeOut(h, settings.Out, share)
		failOn(err)
		ginkgo.DeferCleanup(release)
		failOn(h.Open(life))
	}, ginkgo.GracePeriod(cleanUpGrace))

	for _, job := range work.Jobs {
		ginkgo.It(specName(job, settings.Repeat), ginkgo.Label(job.Scenario.Labels...), ginkgo.GracePeriod(cleanUpGrace), func(ctx ginkgo.SpecContext) {
			result := h.Run(ctx, job)
			if ctx.Err() != nil {
				interrupted.Store(true)
			}
			conclude(result)
		})
	}

	ginkgo.AfterAll(func(ginkgo.SpecContext) {
		if h == nil {
			return // a set-up node of the enclosing suite has failed
		}
		defer end()
		record := h.Close(context.Background())
		record.Interrupted = interrupted.Load()
		failOn(writeShare(settings.Out, share, record))
		if len(record.Errors) > 0 {
			ginkgo.Fail(strings.Join(record.Errors, "\n"))
		}
		if !maySkip() && !slices.ContainsFunc(record.Results, func(r reports.Result) bool { return r.Verdict != reports.Skipped }) {
			ginkgo.Fail(nothingRan)
		}
	}, ginkgo.GracePeriod(cleanUpGrace))
}

func failOn(err error) {
	if err != nil {
		ginkgo.Fail(err.Error(), 1)
	}
}
