package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/relapse/relapse/internal/experiment/harness"
	"github.com/relapse/relapse/internal/testenv/released"
	"github.com/relapse/relapse/reports"
)

const releasedDir = "testdata/released/"

var pinCLI = flag.String("pin", "", "rewrite testdata/released/cli.txt from this released `binary`")

func TestReleasedCLI(t *testing.T) {
	if *pinCLI != "" {
		released.Pin(t, releasedDir+"cli.txt", describeCLI(t, *pinCLI, true))
	}
	released.Compare(t, releasedDir+"cli.txt", describeCLI(t, "relapse", false))
}

func TestReleasedFlagsKeepTheirVariables(t *testing.T) {
	for _, line := range released.Lines(t, releasedDir+"cli.txt") {
		rest, ofRun := strings.CutPrefix(line, "relapse run --")
		name, _, _ := strings.Cut(rest, " ")
		if !ofRun || name == "help" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			variable := "RELAPSE_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
			t.Setenv(variable, "probe")
			settings, flags := harness.Defaults()
			// A flag that takes text now holds it, and any other refuses it.
			err := settings.ReadEnvironment(flags)
			if got := fmt.Sprint(flags.Lookup(name).Value, err); !strings.Contains(got, "probe") && !strings.Contains(got, variable) {
				t.Errorf("%s is not read: %s", variable, got)
			}
		})
	}
}

func TestReleasedRecordsOpenWhole(t *testing.T) {
	for _, name := range []string{"run.json", "merged.json"} {
		out := t.TempDir()
		stdoutOf(t, "relapse", "report", releasedDir+name, "--out", out)
		now := leaves("", readJSON(t, filepath.Join(out, "run.json")))
		for _, leaf := range leaves("", readJSON(t, releasedDir+name)) {
			if !slices.Contains(now, leaf) {
				t.Errorf("%s has lost %s", name, leaf)
			}
		}
	}
}

// A policy may match on the digest, so that too must stay the same.
func TestAReleasedScenarioPlaysTheSame(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	stdoutOf(t, "relapse", "run", releasedDir+"checks.yaml", "--target=local", "--time-scale=2", "--out", out)
	outcome := func(path string) []string {
		run, err := reports.Read(path)
		if err != nil {
			t.Fatal(err)
		}
		result := run.Results[0]
		lines := []string{fmt.Sprint(result.Verdict, " ", result.Digest, " ", result.Controlled, " ", result.Params)}
		for _, arm := range result.Arms {
			for _, check := range arm.Checks {
				lines = append(lines, fmt.Sprint(arm.Name, " ", check.Name, " ", check.State))
			}
		}
		return lines
	}
	if then, now := outcome(releasedDir+"run.json"), outcome(filepath.Join(out, "run.json")); !slices.Equal(then, now) {
		t.Errorf("the release gave\n%q, and this gives\n%q", then, now)
	}
}

// describeCLI lists what a script can depend on, as far as the program tells it.
func describeCLI(t *testing.T, program string, brief bool) []string {
	lines := describeCommand(t, program)
	var catalog []struct {
		Name   string
		Labels []string
		Params map[string]string
	}
	decodeJSON(t, stdoutOf(t, program, "list", "-o", "json"), &catalog)
	for _, s := range catalog {
		lines = append(lines, "scenario "+s.Name)
		for param := range s.Params {
			lines = append(lines, "scenario "+s.Name+" param "+param)
		}
	}
	for _, format := range []string{"scenario", "gate"} {
		var schema map[string]any
		decodeJSON(t, stdoutOf(t, program, "schema", format), &schema)
		fields := schemaFields{root: schema, seen: map[string]bool{}, brief: brief}
		lines = append(lines, fields.list("schema "+format+" ", schema)...)
	}
	return lines
}

var (
	subcommands = regexp.MustCompile(`(?m)^  ([a-z][\w-]*) +[A-Z]`)
	flagHelp    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S)?`)
)

func describeCommand(t *testing.T, program string, words ...string) []string {
	command := strings.Join(append([]string{"relapse"}, words...), " ")
	_, help, _ := strings.Cut(string(stdoutOf(t, program, slices.Concat(words, []string{"--help"})...)), "Usage:")
	lines := []string{command}
	for _, m := range flagHelp.FindAllStringSubmatch(help, -1) {
		value := ""
		if m[3] != "" {
			value = " VALUE"
		}
		lines = append(lines, command+" "+m[2]+value)
		if m[1] != "" {
			lines = append(lines, command+" "+m[1]+value)
		}
	}
	for _, m := range subcommands.FindAllStringSubmatch(help, -1) {
		if m[1] == "completion" || m[1] == "help" { // Cobra's own
			lines = append(lines, command+" "+m[1])
		} else if m[1] != "relapse" {
			lines = append(lines, describeCommand(t, program, slices.Concat(words, m[1:2])...)...)
		}
	}
	return lines
}

// schemaFields lists the fields that a JSON Schema allows, by their paths in a file.
type schemaFields struct {
	root map[string]any
	seen map[string]bool
	// brief lists a shared definition only where it is first met, to keep the pinned file short.
	brief bool
}

func (s schemaFields) list(path string, value any) (lines []string) {
	schema, _ := value.(map[string]any)
	if ref, ok := schema["$ref"].(string); ok && !s.seen[ref] {
		s.seen[ref] = true
		defer func() { s.seen[ref] = s.brief }()
		var target any = s.root
		for _, key := range strings.Split(ref, "/")[1:] {
			target = target.(map[string]any)[key]
		}
		lines = s.list(path, target)
	}
	properties, _ := schema["properties"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		lines = append(append(lines, path+"."+name), s.list(path+"."+name, properties[name])...)
	}
	for _, key := range []string{"items", "additionalProperties", "anyOf", "oneOf", "allOf"} {
		nested, isList := schema[key].([]any)
		if !isList && schema[key] != nil {
			nested = []any{schema[key]}
		}
		for _, inner := range nested {
			lines = append(lines, s.list(path, inner)...)
		}
	}
	return lines
}

// leaves lists each value in decoded JSON, with its path.
func leaves(path string, value any) (lines []string) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			lines = append(lines, leaves(path+"."+key, field)...)
		}
	case []any:
		for i, item := range value {
			lines = append(lines, leaves(fmt.Sprintf("%s[%d]", path, i), item)...)
		}
	default:
		lines = []string{fmt.Sprintf("%s = %#v", path, value)}
	}
	return lines
}

func stdoutOf(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return out
}

func readJSON(t *testing.T, path string) (value any) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	decodeJSON(t, data, &value)
	return value
}

func decodeJSON(t *testing.T, data []byte, into any) {
	t.Helper()
	if err := json.Unmarshal(data, into); err != nil {
		t.Fatal(err)
	}
}
