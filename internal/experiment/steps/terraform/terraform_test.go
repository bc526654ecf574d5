package terraform

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	tfjson "github.com/hashicorp/terraform-json"
)

func TestTheCopyHasTheCalledModulesAndNoState(t *testing.T) {
	repo, root := t.TempDir(), t.TempDir()
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	if err := os.CopyFS(repo, fstest.MapFS{
		"envs/prod/main.tf":                      file("module \"pool\" {\r\n  source = \"../../modules/pool\"\r\n}\r\n# source = \"../gone\"\r\n"),
		"envs/prod/terraform.tfstate":            file("{}"),
		"envs/prod/terraform.tfstate.d/blue/x":   file("{}"),
		"envs/prod/.terraform/terraform.tfstate": file("{}"),
		"envs/test/main.tf":                      file(""),
		"modules/pool/main.tf.json":              file(`{"module": {"tags": {"source": "../tags"}}}`),
		"modules/tags/main.tofu":                 file(`module "loop" { source = "../pool" }`),
	}); err != nil {
		t.Fatal(err)
	}
	if err := copyModule(filepath.Join(repo, "envs/prod"), root); err != nil {
		t.Fatal(err)
	}
	var copied []string
	err := fs.WalkDir(os.DirFS(filepath.Join(root, repo)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			copied = append(copied, name)
		}
		return err
	})
	if want := []string{"envs/prod/main.tf", "modules/pool/main.tf.json", "modules/tags/main.tofu"}; err != nil || !slices.Equal(copied, want) {
		t.Errorf("copied %q (%v), want %q", copied, err, want)
	}
}

func TestReview(t *testing.T) {
	for _, c := range []struct{ change, variable, want string }{
		{`{"actions": ["update"]}`, "nodes", "pool"},
		{`{"actions": ["delete", "create"]}`, "nodes", "pool"},
		{`{"actions": ["no-op"]}`, "nodes", ""},
		{`{"actions": ["read"]}`, "nodes", ""},
		{`{"actions": ["no-op"], "importing": {"id": "theirs"}}`, "nodes", "the module imports pool"},
		{`{"actions": ["forget"]}`, "nodes", "the module takes pool out of the state"},
		{`{"actions": ["update"]}`, "ndoes", `vars: unknown variable "ndoes"`},
	} {
		var plan tfjson.Plan
		if err := json.Unmarshal([]byte(`{"format_version": "1.2", "variables": {"nodes": {"value": 1}},
			"configuration": {"root_module": {"variables": {"nodes": {}}}},
			"resource_changes": [{"address": "pool", "change": `+c.change+`}]}`), &plan); err != nil {
			t.Fatal(err)
		}
		changed, err := review(&plan, map[string]any{c.variable: 1})
		if err != nil {
			changed = []string{err.Error()}
		}
		if got := strings.Join(changed, ","); !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s with %s: got %q, want %q", c.change, c.variable, got, c.want)
		}
	}
}

func TestAProviderMayNotLeaveTheSubscription(t *testing.T) {
	for expression, allowed := range map[string]bool{
		`{"constant_value": "OURS"}`:     true,
		`{"references": ["var.ours"]}`:   true,
		`{"references": ["var.unset"]}`:  true,
		`{"constant_value": "prod"}`:     false,
		`{"references": ["var.prod"]}`:   false,
		`{"references": ["local.some"]}`: false,
	} {
		var plan tfjson.Plan
		if err := json.Unmarshal([]byte(`{"format_version": "1.2", "variables": {"ours": {"value": "ours"}, "prod": {"value": "prod"}, "unset": {"value": null}},
			"configuration": {"provider_config": {"azurerm": {"expressions": {"subscription_id": `+expression+`}}}}}`), &plan); err != nil {
			t.Fatal(err)
		}
		if err := checkSubscription(&plan, "ours"); (err == nil) != allowed {
			t.Errorf("%s: got %v", expression, err)
		}
	}
}

func TestPreventDestroyDoesNotStopTheCleanUp(t *testing.T) {
	root := t.TempDir()
	if err := os.CopyFS(root, fstest.MapFS{"data/modules/net/main.tf": {Data: []byte("lifecycle { prevent_destroy = true }")}}); err != nil {
		t.Fatal(err)
	}
	err := allowDestroy(root)
	if got, _ := os.ReadFile(filepath.Join(root, "data/modules/net/main.tf")); err != nil || string(got) != "lifecycle { prevent_destroy = false }" {
		t.Errorf("got %q, %v", got, err)
	}
}
