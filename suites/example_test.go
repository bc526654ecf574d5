package suites_test

import (
	"fmt"

	"github.com/onsi/ginkgo/v2"

	"github.com/relapse/relapse/suites"
)

// Your suite's RunSpecs would play these specs. PreviewSpecs only lists them.
func ExampleRegister() {
	ginkgo.Describe("the platform", func() {
		suites.Register(suites.Suite{Name: "survives", Scenarios: []string{"admission-fail-closed-removed"}})
	})

	for _, spec := range ginkgo.PreviewSpecs("platform").SpecReports {
		fmt.Println(spec.FullText(), spec.Labels())
	}
	// Output: the platform survives on local admission-fail-closed-removed [admission]
}
