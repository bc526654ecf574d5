package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// pages returns the text of every page of the manual, by its path.
func pages(t *testing.T) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range []string{"README.md", "CONTRIBUTING.md", "docs/*.md", "docs/tutorials/*.md", "scenarios/catalog/*/README.md"} {
		paths, _ := filepath.Glob(filepath.Join("../..", pattern))
		if len(paths) == 0 {
			t.Fatalf("no page matches %s", pattern)
		}
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts[path] = string(data)
		}
	}
	return texts
}

// TestCommandsInProseExist covers those that a sentence names, often without their arguments.
func TestCommandsInProseExist(t *testing.T) {
	for path, text := range pages(t) {
		for _, span := range regexp.MustCompile("`(relapse|make) ([^`]+)`").FindAllStringSubmatch(text, -1) {
			if err := exists(span[1], strings.Fields(span[2])); err != nil {
				t.Errorf("%s: %s: %v", path, span[0], err)
			}
		}
	}
}

// exists says whether make has the task, or relapse the command and its flags.
func exists(program string, args []string) error {
	if program == "make" {
		return exec.Command("make", append([]string{"-n", "-C", "../.."}, args...)...).Run()
	}
	root := rootCommand()
	root.InitDefaultCompletionCmd()
	cmd, _, err := root.Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	for _, arg := range args {
		if name, isFlag := strings.CutPrefix(arg, "--"); isFlag && cmd.Flag(strings.Split(name, "=")[0]) == nil {
			return fmt.Errorf("%s has no flag %s", cmd.CommandPath(), arg)
		}
	}
	return nil
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	all := pages(t)
	for path, text := range all {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(text, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if link[2] != "" && !slices.Contains(anchors(all[target]), link[2]) {
				t.Errorf("%s: %s has no heading #%s", path, target, link[2])
			}
		}
	}
}

func anchors(text string) (names []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(text, -1) {
		plain := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(plain, " ", "-"))
	}
	return names
}
