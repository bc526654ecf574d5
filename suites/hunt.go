package suites

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"time"

	"github.com/onsi/ginkgo/v2"

	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/steps"
	"github.com/relapse/relapse/internal/hunt"
	"github.com/relapse/relapse/internal/results/outdir"
	"github.com/relapse/relapse/scenarios"
)

// Hunt is a search for bugs, as `relapse hunt` makes it.
type Hunt struct {
	// Workload is a name or a file, as `relapse hunt` takes it.
	Workload string
	// Subjects and Budget, if set, are --subject and --budget.
	Subjects []string
	Budget   time.Duration
	// Steps is your own steps, by the names that your file uses.
	Steps scenarios.Steps
}

var notInFolderName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// RegisterHunt adds a spec that fails unless the hunt tries plans and finds nothing.
// Call it where you would call Describe or It:
//
//	var _ = suites.RegisterHunt(suites.Hunt{Workload: "./workload.yaml", Budget: 5 * time.Minute})
//
// The spec has the label hunt. Other settings come from the environment, and the
// reports and findings go to a folder below hunts in RELAPSE_OUT.
func RegisterHunt(h Hunt) bool {
	return ginkgo.It("hunt "+h.Workload, ginkgo.Offset(1), ginkgo.Label("hunt"), ginkgo.GracePeriod(cleanUpGrace), func(ctx ginkgo.SpecContext) {
		settings, flags := hunt.Defaults()
		failOn(settings.ReadEnvironment(flags))
		if settings.Budget = cmp.Or(h.Budget, settings.Budget); len(h.Subjects) > 0 {
			settings.Subjects = h.Subjects
		}
		settings.Out = filepath.Join(settings.Out, "hunts", notInFolderName.ReplaceAllString(fmt.Sprint(filepath.Clean(h.Workload), h.Subjects), "_"))
		settings.Status = func(text string) { ginkgo.GinkgoWriter.Println(text) }
		search, err := hunt.Prepare(settings, scenario.Library{Catalog: scenarios.Catalog(), Kinds: steps.With(h.Steps)}, h.Workload)
		failOn(err)
		record, err := search.Run(ctx, outdir.ThisProcess())
		failOn(err)
		if record.ExitCode() != 0 {
			ginkgo.Fail(record.Text(settings.Out))
		}
		ginkgo.GinkgoWriter.Print(record.Text(settings.Out))
	})
}
