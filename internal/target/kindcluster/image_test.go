package kindcluster

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// stub puts a script first on PATH, and returns what it has written to $LOG.
func stub(t *testing.T, name, script string) (log func() string) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("LOG", filepath.Join(dir, "log"))
	return func() string {
		data, _ := os.ReadFile(filepath.Join(dir, "log"))
		return strings.TrimSpace(string(data))
	}
}

func TestAnImageIsSavedForOnePlatformWhereTheEngineCan(t *testing.T) {
	for refusal, want := range map[string]string{
		"":                            "save --platform linux/arm64 --output a.tar -- web",
		"*--platform*) exit 125 ;;\n": "save --output a.tar -- web",
	} {
		log := stub(t, "docker", `case "$*" in version*) echo linux/arm64 ;; `+refusal+`*) echo "$*" >>"$LOG" ;; esac`)
		if err := Engine("docker").save(t.Context(), "web", "a.tar"); err != nil || log() != want {
			t.Errorf("ran %q, want %q: %v", log(), want, err)
		}
	}
}

func TestALoadedImageIsNotPulledAgainForItsDigest(t *testing.T) {
	for lacks, want := range map[string]string{"*@*": "node:v1", "*": "node:v1@sha256:0", "nothing": "node:v1@sha256:0"} {
		stub(t, "docker", `case "$*" in `+lacks+`) exit 1 ;; esac`)
		if got := Engine("docker").Local(t.Context(), "node:v1@sha256:0"); got != want {
			t.Errorf("without %s, got %s, want %s", lacks, got, want)
		}
	}
}

func TestANodesOwnPauseImageGetsTheCatalogsTag(t *testing.T) {
	here := func(ctx context.Context, script string, _ []byte, args ...string) (string, error) {
		return "", exec.CommandContext(ctx, "sh", append([]string{"-euc", script, "sh"}, args...)...).Run()
	}
	for held, want := range map[string]string{
		"registry.k8s.io/etcd:3.6 registry.k8s.io/pause:3.10": "-n k8s.io images tag registry.k8s.io/pause:3.10 " + catalogImage,
		catalogImage + " registry.k8s.io/pause:3.9":           "",
		"registry.k8s.io/etcd:3.6":                            "",
	} {
		log := stub(t, "ctr", `case "$*" in *list*) printf '%s\n' `+held+` ;; *) echo "$*" >>"$LOG" ;; esac`)
		if err := AliasPause(t.Context(), here); err != nil || log() != want {
			t.Errorf("with %s: ran %q, want %q: %v", held, log(), want, err)
		}
	}
}
