package scenario

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/relapse/relapse/internal/experiment/steps/generic"
)

const (
	head      = "apiVersion: relapse/v1\nkind: Scenario\nname: s\nparams: {tier: gold, from: app}\n"
	someCheck = "expect: [{name: x, always: {of: {apiVersion: v1, kind: Pod}, all: 'true'}}]\n"
)

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\n"
}

// loadTree writes files into the current folder, and loads s/scenario.yaml.
func loadTree(t *testing.T, files map[string]string, set map[string]string) (*Scenario, error) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	list, err := Library{Catalog: fstest.MapFS{}, Kinds: generic.Kinds()}.Find("s/" + FileName)
	if err != nil {
		return nil, err
	}
	return list[0], list[0].Check(set)
}

func applied(t *testing.T, s *Scenario, set map[string]string) (names []string) {
	script, err := s.Bind(s.ArmParams(set, true), nowhere(), true)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range script.Setup {
		action, _ := entry.Build()
		for _, object := range action.(*generic.Apply).Objects() {
			names = append(names, object.GetName())
		}
	}
	return names
}

func TestIncludesFoldersAndKustomizations(t *testing.T) {
	files := map[string]string{
		"s/scenario.yaml":              head + "setup:\n- include: {file: ../lib/steps.yaml}\n- apply: {file: '${{ from }}'}\n- apply: {file: overlay}\nexpect: [{include: {file: ../lib/checks.yaml}}]",
		"lib/steps.yaml":               "- apply: {file: near.yaml}\n- include: {file: more/steps.yaml, params: {name: '${{ tier }}'}}",
		"lib/near.yaml":                configMap("near"),
		"lib/more/steps.yaml":          "\ufeff- apply: {file: near.yaml}\r\n",
		"lib/more/near.yaml":           configMap("'${{ name }}'"),
		"lib/checks.yaml":              strings.TrimPrefix(someCheck, "expect: "),
		"s/app/a.yaml":                 configMap("a"),
		"s/app/README.md":              "# not a manifest",
		"s/app/z/namespace.yml":        "{apiVersion: v1, kind: Namespace, metadata: {name: first}}",
		"s/overlay/kustomization.yaml": "namePrefix: my-\nresources: [b.yaml]",
		"s/overlay/b.yaml":             configMap("b"),
		"mine/c.yaml":                  configMap("c"),
	}
	for want, set := range map[string]map[string]string{"[near gold first a my-b]": nil, "[near lead c my-b]": {"tier": "lead", "from": "mine"}} {
		s, err := loadTree(t, files, set)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(applied(t, s, set)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	seen := map[string]string{}
	for _, name := range []string{"none", "none", "lib/more/steps.yaml", "s/app/a.yaml", "s/overlay/b.yaml"} {
		edited := maps.Clone(files)
		edited[name] += "\n# edited\n"
		s, err := loadTree(t, edited, nil)
		if err != nil {
			t.Fatal(err)
		}
		seen[s.Digest()] = name
	}
	if len(seen) != 4 {
		t.Errorf("the digest must change with each file, and only then: %v", seen)
	}
}

func TestMistakesInIncludesIDsAndSelections(t *testing.T) {
	of := func(selection string) string {
		return "expect: [{name: x, always: {of: " + selection + ", all: 'true'}}]"
	}
	const run = "run: {command: ['true']}"
	for body, want := range map[string]string{
		someCheck + "setup: [{include: {file: loop.yaml}}]":                   "loop.yaml:1:12: loop.yaml includes itself",
		someCheck + "setup: [{include: {file: absent.yaml}}]":                 "scenario.yaml:6:19: cannot read s/absent.yaml",
		someCheck + "setup: [{include: {file: object.yaml}}]":                 "must hold one list",
		someCheck + "setup: [{include: {file: wide.yaml}}]":                   "more than 10000 steps",
		someCheck + "setup: [{include: {file: run.yaml}, mayFail: 1}]":        "nothing can stand beside include",
		someCheck + "setup: [{include: {file: run.yaml, params: {tier: a}}}]": `"tier" cannot name a param`,
		someCheck + "fault: [{include: {file: run.yaml}}]":                    `run.yaml:1:3: as a fault, run needs "landed"`,
		someCheck + "setup: [{apply: {file: empty}}]":                         "empty holds no object",
		someCheck + "setup: [{id: a, " + run + "}, {id: a, " + run + "}]":     `another step has the id "a"`,
		"setup: [{id: plan, " + run + "}]\n" + of("{step: paln}"):             `unknown step id "paln"`,
		of("{step: plan}"):                           "no step has an id",
		of("{step: plan, name: x}"):                  "takes no other field",
		of("{http: shop.example.com}"):               "this is no URL",
		of("{http: 'http://a', command: [b]}"):       `"command" takes only`,
		of("{promql: up}"):                           `needs "url"`,
		of("{command: kubectl get pods}"):            "a list of arguments",
		of("{apiVersion: v1, kind: Pod, every: 1s}"): `go with "command"`,
	} {
		_, err := loadTree(t, map[string]string{
			"s/scenario.yaml": head + body, "s/loop.yaml": "[{include: {file: loop.yaml}}]", "s/object.yaml": configMap("a"), "s/run.yaml": "- " + run, "s/empty/README.md": "",
			"s/wide.yaml": strings.Repeat("- include: {file: long.yaml}\n", 101), "s/long.yaml": strings.Repeat("- apply: {file: object.yaml}\n", 100),
		}, nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %s", body, err, want)
		}
	}
}
