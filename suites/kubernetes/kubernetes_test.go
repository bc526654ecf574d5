package kubernetes_test

import (
	"testing"

	"github.com/relapse/relapse/suites"
)

func TestKubernetes(t *testing.T) {
	suites.Run(t, suites.Suite{Name: "kubernetes", Scenarios: []string{"kubernetes-*"}})
}
