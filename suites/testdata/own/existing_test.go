package chaos_test

import (
	"os"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"

	"github.com/relapse/relapse/scenarios"
	"github.com/relapse/relapse/suites"
)

// TestExistingSuite is a Ginkgo suite with nodes and specs of its own, and ours among them.
func TestExistingSuite(t *testing.T) {
	ginkgo.AfterSuite(func() { t.Log("the suite's own AfterSuite ran") })
	ginkgo.Describe("the platform", func() {
		ginkgo.It("has a spec of its own", func() {})

		suites.Register(suites.Suite{Name: "chaos", Scenarios: []string{"./scenarios"}, Steps: scenarios.Steps{"emptyConfig": &EmptyConfig{}}})
	})
	ginkgo.RunSpecs(t, "platform")
}

// TestHunt hunts with the workload that HUNT names.
func TestHunt(t *testing.T) {
	suites.RegisterHunt(suites.Hunt{Workload: os.Getenv("HUNT"), Budget: time.Millisecond})
	ginkgo.RunSpecs(t, "hunt")
}
