package chaos_test

import (
	"testing"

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
