package workload_test

import (
	"testing"

	"github.com/relapse/relapse/suites"
)

func TestWorkload(t *testing.T) {
	suites.Run(t, suites.Suite{Name: "workload", Scenarios: []string{"workload-*"}})
}
