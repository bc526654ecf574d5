package pools

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/testenv/steptest"
)

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"createPool: {name: Work-load, count: 1}":                "cannot name a pool",
		"createPool: {name: a, count: 1001}":                     "from 0 to 1000",
		"createPool: {name: a, count: 1, mode: user}":            "User or System",
		"createPool: {name: a, count: 1, taints: [gpu=true]}":    "key=value:Effect",
		"createPool: {name: a, count: 1, labels: {role: a b}}":   `value "a b"`,
		"updatePool: {name: a}":                                  `give "labels"`,
		"scalePool: {name: a, count: -1}":                        "from 0 to 1000",
		"reimage: {instances: [1]}":                              "say which nodes",
		"reimage: {pool: a, instances: ['000010']}":              "not a decimal instance id",
		"killNode: {of: {apiVersion: v1, kind: Pod}}":            "acts on Nodes",
		"stripNodes: {labels: [role]}":                           "say which nodes",
		"stripNodes: {pool: a, taints: ['gpu=true:NoSchedule']}": "leave out any value",
		"loseLabels: {chance: swedencentral=33}":                 "from 0 to 1",
		"loseLabels: {chance: swedencentral}":                    "from 0 to 1",
		"loseLabels: {chance: NaN}":                              "from 0 to 1",
		"loseLabels: {chance: 'a=1,A=0'}":                        "second chance",
		"repairNodes: {replace: reboot}":                         "reimage or recreate",
	} {
		if _, err := steptest.Parse(Kinds(), text); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "step.yaml:1:") {
			t.Errorf("%s: got %v, want its place and %q", text, err, want)
		}
	}
}

// The arm is nil: on real AKS these steps must not so much as look for an emulator.
func TestEmptyParamsDoNothing(t *testing.T) {
	for _, text := range []string{`loseLabels: {chance: ""}`, `loseLabels: {instances: ""}`, `createPool: {name: a, count: 1, onlyIf: ""}`} {
		s, err := steptest.Parse(Kinds(), text)
		if err != nil {
			t.Fatal(err)
		}
		planned, planErr := s.(step.Planner).Plan(t.Context(), nil)
		if changed, err := s.Do(t.Context(), nil); len(planned)+len(changed) > 0 || planErr != nil || err != nil {
			t.Errorf("%s planned %v, %v and changed %v, %v", text, planned, planErr, changed, err)
		}
	}
}

func TestEachRegionGetsItsChance(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		given := rapid.MapOf(rapid.SampledFrom([]string{"", "swedencentral", "eastus2", "uksouth"}), rapid.Float64Range(0, 1)).Draw(t, "given")
		var parts []string
		for region, chance := range given {
			parts = append(parts, strings.TrimPrefix(fmt.Sprintf("%s = %v ", strings.ToUpper(region), chance), " ="))
		}
		for _, region := range []string{"swedencentral", "eastus2", "westeurope"} {
			want, named := given[region]
			if !named {
				want = given[""]
			}
			if got, err := Chances(strings.Join(parts, ",")).in(region); got != want || err != nil {
				t.Fatalf("%q in %s: got %v, %v", parts, region, got, err)
			}
		}
	})
}

func TestRunsAreHitAtTheRateAndRegionsApart(t *testing.T) {
	const runs, chance = 3000, 0.33
	var one, both float64
	for seed := range int64(runs) {
		if draw(seed, "swedencentral") < chance {
			one++
			if draw(seed, "uksouth") < chance {
				both++
			}
		}
	}
	if math.Abs(one/runs-chance) > 0.03 || math.Abs(both/one-chance) > 0.05 {
		t.Errorf("of %d runs %v were hit in one region, and %v of those in another", runs, one, both)
	}
}
