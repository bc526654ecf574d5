package scenario

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/relapse/relapse/internal/component/recipes"
	"github.com/relapse/relapse/internal/experiment/steps/controllers"
	"github.com/relapse/relapse/internal/target/world"
)

// withFields loads a scenario in sub/, whose fields begin on line 5.
func withFields(t *testing.T, fields string) (*Scenario, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	text := "apiVersion: relapse/v1\nkind: Scenario\nname: sample\nexpect: [{name: x, always: {of: {apiVersion: v1, kind: Pod}, all: \"true\"}}]\n" + fields
	if err := os.CopyFS(".", fstest.MapFS{"sub/scenario.yaml": {Data: []byte(text)}, "mine/go.mod": {}}); err != nil {
		t.Fatal(err)
	}
	list, err := Library{Catalog: fstest.MapFS{}, Kinds: controllers.Kinds()}.Find("sub")
	if err != nil {
		return nil, err
	}
	return list[0], list[0].Check(nil)
}

func programsOf(t *testing.T, fields string, set map[string]string, guarded bool) Programs {
	t.Helper()
	s, err := withFields(t, fields)
	if err != nil {
		t.Fatal(err)
	}
	programs, err := s.Programs(set, guarded)
	if err != nil {
		t.Fatal(err)
	}
	return programs
}

func TestEveryRecipeLoads(t *testing.T) {
	for _, name := range recipes.Names() {
		if got := programsOf(t, "needs: [azure-emulator]\ncomponents: [{use: "+name+"}]", nil, true).Components; len(got) != 1 || got[0].Name != name {
			t.Errorf("%s gives %+v", name, got)
		}
	}
}

func TestAnEntryAddsToItsRecipe(t *testing.T) {
	const fields = "needs: [cluster-api]\ncomponents: [{use: cluster-api, version: v1.8.4, args: [--v=4], env: {A: b}}]"
	programs := programsOf(t, fields, nil, true)
	c := programs.Components[0]
	if len(programs.Components) != 1 || c.Version != "v1.8.4" || len(c.Args) < 2 || c.Args[len(c.Args)-1] != "--v=4" || c.Env["A"] != "b" || c.Env["GOGC"] == "" {
		t.Errorf("got %+v", c.Spec)
	}
	if s, _ := withFields(t, fields); !slices.Equal(s.ParamNames(), []string{"capiSource"}) {
		t.Errorf("the params are %v", s.ParamNames())
	}
}

func TestACheckoutIsFoundWhereItWasNamedAndSparesThePinnedControl(t *testing.T) {
	const fields = `params: {version: v2.0.0, source: ../theirs}
control: {params: {version: v1.0.0}}
components: [{name: op, module: example.com/op, version: "${{ version }}", source: "${{ source }}"}]`
	for _, c := range []struct {
		set     map[string]string
		guarded bool
		want    string
	}{{nil, true, "theirs"}, {map[string]string{"source": "mine"}, true, "mine"}, {map[string]string{"source": "mine"}, false, ""}} {
		got := programsOf(t, fields, c.set, c.guarded).Components[0].Source
		if want, _ := filepath.Abs(c.want); got != want && (c.want != "" || got != "") {
			t.Errorf("with %v, guarded %t: the source is %q", c.set, c.guarded, got)
		}
	}
}

func TestStepsSayWhatToBuildAndWhatTheTargetMustOffer(t *testing.T) {
	programs := programsOf(t, `components: [{name: op, module: example.com/op, version: v1.0.0, source: ../mine}]
fault: [{upgradeController: {name: op, version: v2.0.0}}, {restartController: {name: op}}]
exercise: [{restartController: {name: kube-scheduler}}]`, nil, true)
	if to := programs.Upgrades[0]; to.Version != "v2.0.0" || to.Source != "" || !slices.Equal(programs.Needs, []world.Need{world.ControlPlane}) {
		t.Errorf("got %+v and %v", to, programs.Needs)
	}
}

func TestMistakesInComponentsArePlaced(t *testing.T) {
	for fields, want := range map[string]string{
		`components: [{use: jobsets}]`:                                                       `5:20: unknown recipe "jobsets"; did you mean "jobset"?`,
		`components: [{use: azure-cloud-provider}]`:                                          `add azure-emulator to "needs"`,
		`components: [{name: op, command: [x], azure: {config: {CLOUD: AzurePublicCloud}}}]`: "CLOUD cannot be set",
		`components: [{name: op, command: [x], azure: {}, env: {AZURE_TENANT_ID: mine}}]`:    "AZURE_TENANT_ID cannot be set",
		`components: [{name: op, command: [x], isolated: true, env: {no_proxy: "*"}}]`:       "no_proxy cannot be set",
		`components: [{name: op, command: [x], replaces: ["a/b"]}]`:                          "not the name of a controller",
		`components: [{name: op, module: a.com/b, version: v1, builds: {v1: {base: main}}}]`: "not an exact version",
		`components: [op]`:                                                                            "5:14: a component is a mapping",
		`components: [{command: [x]}]`:                                                                `needs a "name"`,
		`components: [{name: op}]`:                                                                    `needs "module", "source" or "command"`,
		`components: [{name: op, module: example.com/op}]`:                                            `needs a "version"`,
		`components: [{name: op, module: "https://example.com", version: v1}]`:                        "malformed module path",
		`components: [{name: op, source: ., command: [x]}]`:                                           "a command is not built",
		`components: [{name: op, source: ., package: ../x}]`:                                          "not a folder inside the module",
		`components: [{name: op, command: [x], instal: [a]}]`:                                         `did you mean "install"?`,
		`components: [{name: op, command: [x], install: [a.yaml]}]`:                                   "component op: there is no sub/a.yaml",
		`components: [{name: op, command: [x], serviceAccount: a/b/c}]`:                               "write NAMESPACE/NAME",
		`components: [{name: op, command: [x], args: ["${{ cerDir }}"]}]`:                             `unknown param "cerDir"`,
		`components: [{name: kube-scheduler, command: [x]}]`:                                          "is taken",
		`components: [{use: jobset}, {name: jobset, command: [x]}]`:                                   "is taken",
		"components: [{name: op, command: [x]}]\nfault: [{stopController: {name: opp}}]":              `6:33: unknown component "opp"; did you mean "op"?`,
		`keep: [{name: y, always: {of: {log: cluster-api}, all: "true"}}]`:                            `unknown component "cluster-api"`,
		"components: [{name: op, command: x}]\nfault: [{upgradeController: {name: op, version: v2}}]": "only a label, so nothing would change",
	} {
		if _, err := withFields(t, fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", fields, want, err)
		}
	}
}
