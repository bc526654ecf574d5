package suites

import (
	"context"
	"errors"

	"github.com/onsi/gomega"
	"sigs.k8s.io/e2e-framework/klient"

	"github.com/relapse/relapse/internal/experiment/engine"
	"github.com/relapse/relapse/internal/text/glob"
	"github.com/relapse/relapse/scenarios"
)

// Assertion looks at the guarded arm's world after its checks have held, and
// before it is taken down. It is recorded as one more keep check, so its failure
// makes the result regressed.
type Assertion struct {
	// Scenario is the name of a scenario, or a glob.
	Scenario string
	// Name says what should be so.
	Name string
	// Test asserts with g. The arm gives the namespace and the Azure clients.
	Test func(ctx context.Context, g gomega.Gomega, cluster klient.Client, arm *scenarios.Arm)
}

func (a Assertion) appliesTo(job engine.Job) bool {
	return glob.Match(a.Scenario, job.Scenario.Name)
}

// failure unwinds a Test, as Ginkgo's own Fail would.
type failure string

func (a Assertion) test(ctx context.Context, arm *scenarios.Arm) (err error) {
	cluster, err := klient.New(arm.RESTConfig())
	if err != nil {
		return err
	}
	defer func() {
		switch value := recover().(type) {
		case nil:
		case failure:
			err = errors.New(string(value))
		default:
			panic(value)
		}
	}()
	a.Test(ctx, gomega.NewGomega(func(message string, _ ...int) { panic(failure(message)) }), cluster, arm)
	return nil
}
