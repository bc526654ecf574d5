package scenarios_test

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/relapse/relapse/scenarios"
)

var _ scenarios.Planner = &DeleteConfig{}

func TestRunWithRefusesBadOptions(t *testing.T) {
	t.Setenv("RELAPSE_TARGET", "from-variable")
	for want, options := range map[string]scenarios.Options{
		`"from-variable"`: {},
		`"from-flag"`:     {Flags: []string{"--target", "from-flag"}},
		`"from-field"`:    {Target: "from-field", Flags: []string{"--target=local"}},
		"unknown flag":    {Flags: []string{"--tagret=local"}},
		"among the flags": {Flags: []string{"nodes-*"}},
		"a dry run":       {Flags: []string{"--dry-run"}},
		`param "typo"`:    {Target: "local", Params: map[string]string{"typo": "a,b=c"}},
		"absent.yaml":     {Target: "local", Guard: "absent.yaml"},
	} {
		options.Scenarios = []string{"admission-fail-closed-removed"}
		if _, err := scenarios.RunWith(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestATestArmKeepsStateAndReportsItsEnd(t *testing.T) {
	type counts map[string]int
	arm, end := scenarios.NewTestArm(scenarios.TestArmOptions{Azure: &scenarios.Azure{Cluster: "staging"}})
	scenarios.State[counts](arm)["calls"]++
	if got := scenarios.State[counts](arm)["calls"]; got != 1 {
		t.Errorf("the state holds %d", got)
	}
	if az, err := arm.Azure(); err != nil || az.Cluster != "staging" {
		t.Errorf("got %+v, %v", az, err)
	}
	died := errors.New("the server died")
	arm.Fail(died)
	if err := arm.DeferCommand([]string{"sh", "-c", `echo "undo in $RELAPSE_NAMESPACE"; false`}, "."); err != nil {
		t.Fatal(err)
	}
	if err := end(t.Context()); !errors.Is(err, died) || !strings.Contains(err.Error(), "undo in "+arm.NamespaceName()) || arm.Context().Err() == nil {
		t.Errorf("the arm ended with %v, and its context with %v", err, arm.Context().Err())
	}
}

// go doc shows nothing of the type behind an alias, so the alias's comment must.
func TestEveryMethodOfArmIsDocumented(t *testing.T) {
	source, err := os.ReadFile("step.go")
	if err != nil {
		t.Fatal(err)
	}
	for method := range reflect.TypeFor[*scenarios.Arm]().Methods() {
		if !strings.Contains(string(source), "//\t"+method.Name+"(") {
			t.Errorf("the comment on Arm lacks %s", method.Name)
		}
	}
}
