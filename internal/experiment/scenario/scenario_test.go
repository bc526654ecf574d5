package scenario

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/relapse/relapse/internal/experiment/steps/generic"
)

const sound = `apiVersion: relapse/v1
kind: Scenario
name: sample
needs: [cluster-api]
params: {tier: gold}
control: {params: {capiVersion: v1.8.4}}
setup:
  - apply: {file: objects.yaml}
  - run: {command: [sh, script.sh]}
expect:
  - {name: x, always: {of: {apiVersion: v1, kind: Pod}, all: "true"}}
`

// open loads the sound scenario from a folder of its own, each file passed through edit.
func open(t *testing.T, cure Cure, edit func(string) string) *Scenario {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		FileName:       sound,
		"objects.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {tier: \"${{ tier }}\", literal: \"$${{ x }}\"}\n",
		"guard.yaml":   "- wait: {of: {apiVersion: v1, kind: Pod}, all: \"true\"}\n",
		"script.sh":    "echo hello\n",
	} {
		if err := os.WriteFile(name, []byte(edit(text)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	dir, _ := filepath.Abs(".")
	list, err := Library{Catalog: fstest.MapFS{}, Kinds: generic.Kinds()}.Find(dir)
	if err != nil {
		t.Fatal(err)
	}
	list[0].SetCure(cure)
	if err := list[0].Check(nil); err != nil {
		t.Fatal(err)
	}
	return list[0]
}

func TestDigestFollowsWhatIsOnTrial(t *testing.T) {
	plain := open(t, Cure{}, strings.Clone).Digest()
	if windows := open(t, Cure{}, func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") }).Digest(); windows != plain {
		t.Error("line ends or the folder changed the digest")
	}
	seen := map[string]string{plain: "the original"}
	for name, s := range map[string]*Scenario{
		"another manifest": open(t, Cure{}, strings.NewReplacer("name: a", "name: b").Replace),
		"another script":   open(t, Cure{}, strings.NewReplacer("hello", "bye").Replace),
		"no guard":         open(t, Cure{Guard: None}, strings.Clone),
		"a guard":          open(t, Cure{Guard: "guard.yaml"}, strings.Clone),
		"another guard":    open(t, Cure{Guard: "guard.yaml"}, strings.NewReplacer("- wait: {", "- wait: {within: 1s, ").Replace),
		"a remedy":         open(t, Cure{Remedy: "true"}, strings.Clone),
		"no remedy":        open(t, Cure{Remedy: None}, strings.Clone),
	} {
		if other, taken := seen[s.Digest()]; taken {
			t.Errorf("%s has the digest of %s", name, other)
		}
		seen[s.Digest()] = name
	}
}

func TestParamsOfEachArm(t *testing.T) {
	set := map[string]string{"tier": "silver", "capiVersion": "v9", "capiSource": "src", "foreign": "x"}
	guarded := map[string]string{"tier": "silver", "capiVersion": "v9", "capiSource": "src"}
	control := map[string]string{"tier": "silver", "capiVersion": "v1.8.4", "capiSource": ""}
	s := open(t, Cure{}, strings.Clone)
	if !maps.Equal(s.ArmParams(set, true), guarded) || !maps.Equal(s.ArmParams(set, false), control) {
		t.Errorf("guarded %v, control %v", s.ArmParams(set, true), s.ArmParams(set, false))
	}
	if s.SetCure(Cure{Guard: None}); !maps.Equal(s.ArmParams(set, true), control) {
		t.Errorf("with no guard: %v", s.ArmParams(set, true))
	}
}

func TestAParamIsNeitherParsedNorExpandedAgain(t *testing.T) {
	const hostile = "\"}\nkind: Secret # ${{ namespace }}"
	s := open(t, Cure{}, strings.Clone)
	script, err := s.Bind(s.ArmParams(map[string]string{"tier": hostile}, true), nowhere(), true)
	if err != nil {
		t.Fatal(err)
	}
	apply, _ := script.Setup[0].Build()
	got := apply.(*generic.Apply).Objects()[0].Object["data"].(map[string]any)
	if got["tier"] != hostile || got["literal"] != "${{ x }}" {
		t.Errorf("got %q", got)
	}
}

func TestANilStepIsAnErrorAtItsUse(t *testing.T) {
	s := open(t, Cure{}, strings.Clone)
	s.kinds["run"] = (*generic.Run)(nil)
	if err := s.Check(nil); err == nil || !strings.Contains(err.Error(), `scenario.yaml:9:5: the step "run" is nil`) {
		t.Errorf("got %v", err)
	}
}

func TestTheDigestSeesAScriptWhereverTheRemedyNamesIt(t *testing.T) {
	t.Chdir(t.TempDir())
	digest := func(remedy, script string) string {
		t.Helper()
		for name, text := range map[string]string{"fix.sh": script, "s.yaml": `{apiVersion: relapse/v1, kind: Scenario, name: s, expect: [{name: x, always: {of: {apiVersion: v1, kind: Pod}, all: "true"}}]}`} {
			if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		list, err := Library{Catalog: fstest.MapFS{}}.Find("s.yaml")
		if err == nil {
			list[0].SetCure(Cure{Remedy: remedy})
			err = list[0].Check(nil)
		}
		if err != nil {
			t.Fatal(err)
		}
		return list[0].Digest()
	}
	for remedy, reads := range map[string]bool{"sh -e fix.sh": true, "A=1 bash -c 'true; ./fix.sh'": true, "sh <fix.sh": true, "tool --file=fix.sh": true, "echo > fix.sh": false} {
		if (digest(remedy, "true") != digest(remedy, "true # edited")) != reads {
			t.Errorf("%s: the digest follows the script: want %t", remedy, reads)
		}
	}
}

func TestParamsCannotExpandWithoutLimit(t *testing.T) {
	text := `{apiVersion: relapse/v1, kind: Scenario, name: s, params: {p: ` + strings.Repeat("x", 1<<20) + `},
  expect: [{name: "` + strings.Repeat("${{ p }}", 20_000) + `", always: {of: {apiVersion: v1, kind: Pod}, all: "true"}}]}`
	list, err := Library{Catalog: fstest.MapFS{"s/scenario.yaml": {Data: []byte(text)}}}.Find()
	if err == nil {
		err = list[0].Check(nil)
	}
	if err == nil || !strings.Contains(err.Error(), "more than 16 MiB") {
		t.Errorf("got %.200v", err)
	}
}
