package cloud

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/testenv/azuretest"
	"github.com/relapse/relapse/internal/testenv/steptest"
	"github.com/relapse/relapse/internal/text/nested"
)

func start(t *testing.T) (*steptest.Arm, *azuretest.Cloud) {
	t.Parallel()
	cloud := azuretest.Start(t, 1)
	return steptest.InCloud(t, cloud.Client, Kinds()), cloud
}

const addSubnet = `armRequest: {of: {azure: virtualNetworks}, path: subnets/mine, body: {properties: {addressPrefix: 10.230.0.0/24}}}`

func TestWritesFromACopyOrFromNow(t *testing.T) {
	for fields, want := range map[string]string{
		"from: old":                             "[aks-subnet] ",
		"from: old, ifMatch: true":              "[aks-subnet mine] PreconditionFailed",
		"from: current, ifMatch: true":          "[aks-subnet mine] ",
		"from: old, omit: [properties.subnets]": "[aks-subnet mine] ",
		"from: old, omit: ['']":                 "[aks-subnet] ",
		"from: old, omit: properties.subnets, apiVersion: 2022-01-01": "[aks-subnet mine] InUseSubnetCannotBeDeleted",
	} {
		t.Run(fields, func(t *testing.T) {
			arm, cloud := start(t)
			arm.Do(`copyResource: {of: {azure: virtualNetworks, name: aks-vnet-*}, as: old}`)
			arm.Do(addSubnet)
			changed, failure := arm.Try(`armRequest: {of: {azure: virtualNetworks}, body: {tags: {a: b}}, ` + fields + `}`)
			subnets, err := cloud.List(t.Context(), "subnets")
			var names []string
			for _, subnet := range subnets {
				names = append(names, nested.Text(subnet, "name"))
			}
			if got := fmt.Sprint(names, " ", azure.Code(failure)); err != nil || got != want || (failure == nil) != (len(changed) == 1) {
				t.Errorf("got %q, want %q; changed %v, errors %v and %v", got, want, changed, failure, err)
			}
		})
	}
}

func TestARequestThatChangesNothingDoesNotLand(t *testing.T) {
	arm, _ := start(t)
	for _, text := range []string{
		`armRequest: {method: DELETE, path: Microsoft.Compute/disks/none}`,
		`armRequest: {of: {azure: disks}, from: current}`,
		`setProvider: {subnets: preserve}`,
	} {
		if changed := arm.Do(text); changed != nil {
			t.Errorf("%s changed %v", text, changed)
		}
	}
	if arm.Do(`setProvider: {subnets: regenerate}`) == nil {
		t.Error("a new behaviour did not land")
	}
}

func TestAFaultLandsOnlyIfItHits(t *testing.T) {
	arm, _ := start(t)
	const fault = `injectARMFault: {kind: fail, operation: "*/subnets/write", status: 409, code: QuotaExceeded}`
	arm.Do(fault)
	if changed := arm.Do(`endARMFault: {name: fail}`); changed != nil {
		t.Errorf("a fault that hit nothing changed %v", changed)
	}
	arm.Do(fault)
	if _, err := arm.Try(addSubnet); azure.Code(err) != "QuotaExceeded" {
		t.Errorf("under the fault: %v", err)
	}
	if arm.Do(`endARMFault: {name: fail}`) == nil || !slices.Equal(arm.Do(addSubnet), arm.Do(`armRequest: {method: delete, of: {azure: subnets, name: mine}}`)) {
		t.Error("the fault did not land, or outlived its end")
	}
}

func TestMistakesAreFoundOnLoading(t *testing.T) {
	for text, want := range map[string]string{
		`armRequest: {body: {}}`:                                  "name the resource",
		`armRequest: {path: a}`:                                   "a PUT needs",
		`armRequest: {path: "https://127.0.0.1/a", body: {}}`:     "not a plain ARM path",
		`armRequest: {path: a, body: {}, ifMatch: true}`:          "no ETag",
		`armRequest: {path: a, body: {id: $(subnet)}}`:            "$(subnet) is not named",
		`armRequest: {of: {apiVersion: v1, kind: Pod}, body: {}}`: "select ARM resources",
		`copyResource: {of: {azure: disks}, as: current}`:         "cannot name a copy",
		`injectARMFault: {kind: delay}`:                           "needs a duration",
		`injectARMFault: {kind: slow, duration: cloud-operation}`: `"slow" is not one of`,
		`setProvider: {subnets: drop}`:                            "preserve or regenerate",
	} {
		if _, err := steptest.Parse(Kinds(), text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestMergeKeepsWhatThePatchDoesNotName(t *testing.T) {
	rules := rapid.Custom(func(t *rapid.T) map[string]any {
		list := []any{}
		for _, name := range rapid.SliceOfNDistinct(rapid.StringMatching(`[a-e]`), 1, 5, rapid.ID).Draw(t, "names") {
			list = append(list, map[string]any{"name": name, "port": rapid.Int().Draw(t, "port")})
		}
		return map[string]any{"rules": list}
	})
	byName := func(into map[string]any, resources ...any) map[string]any {
		for _, resource := range resources {
			for _, rule := range nested.Objects(resource.(map[string]any), "rules") {
				into[nameOf(rule)] = rule["port"]
			}
		}
		return into
	}
	rapid.Check(t, func(t *rapid.T) {
		base, patch := rules.Draw(t, "base"), rules.Draw(t, "patch")
		before, _ := json.Marshal(base)
		merged, want := merge(base, patch), byName(map[string]any{}, base, patch)
		if !reflect.DeepEqual(byName(map[string]any{}, merged), want) || len(nested.Objects(merged.(map[string]any), "rules")) != len(want) {
			t.Fatalf("merged into %v", merged)
		}
		if after, _ := json.Marshal(base); string(after) != string(before) {
			t.Fatal("the merge changed a cached copy")
		}
	})
}
