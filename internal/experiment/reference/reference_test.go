package main

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/relapse/relapse/internal/text/yamlfile"
	"github.com/relapse/relapse/scenarios"
)

const root = "../../.."

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generate(root)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, _ := os.ReadFile(filepath.Join(root, name)); string(got) != want {
			t.Errorf("%s is stale; run make generate", name)
		}
	}
}

func validate(t *testing.T, schema, text string) error {
	t.Helper()
	compiled, err := jsonschema.NewCompiler().Compile(filepath.Join(root, "cmd/relapse/schemas", schema+".json"))
	if err != nil {
		t.Fatal(err)
	}
	doc, err := yamlfile.ParseOne("file", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return compiled.Validate(doc.JSON())
}

func TestCatalogFitsTheSchemaAndHasItsPages(t *testing.T) {
	names, _ := fs.Glob(scenarios.Catalog(), "*/scenario.yaml")
	if len(names) == 0 {
		t.Fatal("the catalog is empty")
	}
	for _, name := range names {
		text, _ := fs.ReadFile(scenarios.Catalog(), name)
		if err := validate(t, "scenario", string(text)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if _, err := fs.Stat(scenarios.Catalog(), path.Dir(name)+"/README.md"); err != nil {
			t.Error(err)
		}
		family, _, _ := strings.Cut(name, "-")
		if _, err := os.Stat(filepath.Join(root, "suites", family)); err != nil {
			t.Errorf("no suite runs %s: %v", name, err)
		}
	}
}

func TestSchemasRefuseMistakes(t *testing.T) {
	starter, err := os.ReadFile(filepath.Join(root, "cmd/relapse/new.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	const policy = "{apiVersion: relapse/v1, kind: Gate, maxAge: 48h, require: [{scenarios: ['*'], targets: [local], minRuns: 3}]}"
	for schema, c := range map[string]struct {
		sound    string
		mistakes [][2]string
	}{
		"scenario": {string(starter), [][2]string{{"for: 1s", "four: 1s"}, {"expect:", "expects:"}, {"      of:", "      off:"}, {"labels: [admission]", "needs: [gpu]"}}},
		"gate":     {policy, [][2]string{{"minRuns: 3", "minRuns: many"}, {"maxAge", "maxage"}, {"Gate", "Scenario"}}},
	} {
		if err := validate(t, schema, c.sound); err != nil {
			t.Errorf("%s: %v", schema, err)
		}
		for _, m := range c.mistakes {
			if validate(t, schema, strings.Replace(c.sound, m[0], m[1], 1)) == nil {
				t.Errorf("the %s schema accepts %q", schema, m[1])
			}
		}
	}
}
