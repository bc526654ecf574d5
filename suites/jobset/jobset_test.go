package jobset_test

import (
	"testing"

	"github.com/relapse/relapse/suites"
)

func TestJobSet(t *testing.T) {
	suites.Run(t, suites.Suite{Name: "jobset", Scenarios: []string{"jobset-*"}})
}
