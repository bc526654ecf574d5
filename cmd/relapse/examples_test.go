package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"
	"github.com/google/shlex"
	"github.com/rogpeppe/go-internal/txtar"
)

// unrun holds the start of each command in the docs that is only parsed, by the reason.
var unrun = map[string][]string{
	"needs Docker": {"relapse run --target kind nodes-missing-pool-labels", "make e2e TARGET=kind", "RELAPSE_KIND_CLUSTER=lab make e2e"},
	"needs a registry, real kubelets and Azure; deploy_test.go applies the manifests": {
		"docker build", "kubectl apply -f deploy/", "job=$(kubectl create -f deploy/", "kubectl -n relapse ", "kubectl delete -f deploy/",
	},
	"needs other versions of Kubernetes; make test-versions runs it": {"relapse run kubernetes-job-never-completes"},
	"builds the disk driver; make e2e plays its scenarios":           {"relapse run disks-throttled-create-leaks", "relapse hunt hunt-azuredisk"},
	"needs OpenTofu; make test-terraform runs its like": {
		"micromamba install", "relapse run --label-filter terraform", "relapse up --env-file tofu.env", ". ./tofu.env", "tofu ",
	},
	"network-preflight-stops-scale-up runs it": {"relapse preflight --subscription"},
	"would run the tests again":                {"make test", "make e2e", "RELAPSE_OUT=$PWD/out go tool ginkgo"},
	"run-qualify-capi.txtar runs it":           {"relapse run capi-set-name-selector --guard none --set capiVersion=v1.13.6"},
	"new-controller.txtar runs it":             {"relapse new --controller ../widgets", "relapse run widgets-restart"},
	"needs a workload of your own":             {"relapse run 'workload-*' --set"},
	"takes minutes":                            {"make story", "relapse hunt workload.yaml", "relapse run relapse-out/findings/", "relapse run 'capi-*' --set capiSource="},
}

// example is one command or one whole file in the docs. A comment "# exits 1" gives a command's exit code.
type example struct {
	command string
	// output is what a console block shows below it. Times may differ, and a line "..." stands for any lines.
	output string
	// file is the name that a YAML block gives itself in a comment on its first line, and content is that block.
	file, content string
}

var (
	fence = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")
	// A command goes on after a backslash, and to the end of a here-document.
	shellCommand = regexp.MustCompile(`(?m)^.*<<'END'\n(?s:.*?)^END$|^ *[^#\s](?:.*\\\n)*.*`)
	ourCommand   = regexp.MustCompile(`(?m)^ *(relapse|make) (.*?)(?: +[|>&#].*)?$`)
	fileComment  = regexp.MustCompile(`^# ([\w./-]+\.yaml)\n`)
)

func examplesIn(page string) (found []example) {
	for _, block := range fence.FindAllStringSubmatch(page, -1) {
		switch language, text := block[1], block[2]; {
		case strings.HasPrefix(text, "$ "):
			for _, exchange := range strings.Split("\n"+text, "\n$ ")[1:] {
				command, output, _ := strings.Cut(exchange, "\n")
				found = append(found, example{command: command, output: strings.TrimSpace(output)})
			}
		case language == "yaml" && fileComment.MatchString(text):
			found = append(found, example{file: fileComment.FindStringSubmatch(text)[1], content: text})
		case language == "sh" || ourCommand.MatchString(text):
			for _, command := range shellCommand.FindAllString(text, -1) {
				found = append(found, example{command: strings.TrimSpace(command)})
			}
		}
	}
	return found
}

// excuse returns the longest entry of unrun that the command starts with, or "".
func (e example) excuse() (entry string) {
	for _, start := range slices.Concat(slices.Collect(maps.Values(unrun))...) {
		if strings.HasPrefix(e.command, start) && len(start) > len(entry) {
			entry = start
		}
	}
	return entry
}

func (e example) parse() error {
	if out, err := exec.Command("sh", "-nc", e.command).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	call := ourCommand.FindStringSubmatch(strings.ReplaceAll(e.command, "\\\n", ""))
	if call == nil {
		return nil
	}
	args, err := shlex.Split(call[2])
	return cmp.Or(err, exists(call[1], args))
}

func TestExamplesThatCannotRunParse(t *testing.T) {
	used := map[string]bool{}
	for path, text := range pages(t) {
		for _, e := range examplesIn(text) {
			if entry := e.excuse(); entry != "" {
				used[entry] = true
				if err := e.parse(); err != nil {
					t.Errorf("%s: %s: %v", path, e.command, err)
				}
			}
		}
	}
	for _, start := range slices.Concat(slices.Collect(maps.Values(unrun))...) {
		if !used[start] {
			t.Errorf("no command in the docs starts with %q; take it out of unrun", start)
		}
	}
}

var (
	exitComment = regexp.MustCompile(`# exits (\d+)`)
	upExample   = regexp.MustCompile(`^(relapse up .*--env-file (\S+)[^&#]*)(&?)`)
	// placeholder is a name that readers replace with that of their own cluster.
	placeholder = regexp.MustCompile(`--(context|subscription|resource-group|cluster) \w[\w-]*`)
	needsEstate = regexp.MustCompile(`(?m)^[^#\n]*--(target|context|subscription|expired)\b`)
	tooBig      = regexp.MustCompile(`^(make|docker) |(--target[ =]|TARGET=)kind`)
)

// script is the example as lines of shell, which use testdata/docs/shell.sh.
func (e example) script() string {
	if e.file != "" {
		return "save " + shellescape.Quote(e.file) + " " + shellescape.Quote(e.content) + "\n"
	}
	command := placeholder.ReplaceAllStringFunc(e.command, func(given string) string {
		flag, _, _ := strings.Cut(given, " ")
		return flag + ` "$my_` + strings.ReplaceAll(flag[2:], "-", "_") + `"`
	})
	if up := upExample.FindStringSubmatch(command); up != nil {
		command = "open " + up[2] + " " + up[1]
		if up[3] != "" {
			command += "; ended_by_page=true"
		}
	}
	code := "0"
	if comment := exitComment.FindStringSubmatch(e.command); comment != nil {
		code = comment[1]
	}
	script := "printf '$ %s\\n' " + shellescape.Quote(e.command) + "\n"
	if e.output == "" {
		return script + command + "\nexited $? " + code + "\n"
	}
	return script + "{ " + command + "\n} >printed\nexited $? " + code + "\nshows " + shellescape.Quote(e.output) + "\n"
}

// TestExamplesRun gives each page a shell and an empty folder. What a page
// presumes is in testdata/docs/PAGE.txtar: files, and lines of shell to run first.
func TestExamplesRun(t *testing.T) {
	environment := pageEnvironment(t)
	var takeTurns []string
	scripts := scriptsByPage(t)
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		if needsEstate.MatchString(scripts[name]) {
			takeTurns = append(takeTurns, name)
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runPage(t, name, scripts[name], environment)
		})
	}
	// One world stands for the reader's own cluster and subscription.
	t.Run("estate", func(t *testing.T) {
		t.Parallel()
		adopt := "adopt " + shellescape.Quote(startUp(t)) + "\n"
		for _, name := range takeTurns {
			t.Run(name, func(t *testing.T) { runPage(t, name, adopt+scripts[name], environment) })
		}
	})
}

func pageEnvironment(t *testing.T) []string {
	t.Helper()
	repo, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	return append(buildEnvironment(t), "REPO="+repo, "PATH="+os.Getenv("PATH"))
}

// scriptsByPage names a scenario's README after the scenario. It leaves the tutorials to TestTutorials.
func scriptsByPage(t *testing.T) map[string]string {
	scripts := map[string]string{}
	for path, text := range pages(t) {
		if isTutorial(path) {
			continue
		}
		page := strings.TrimPrefix(path, "../../")
		name := strings.TrimSuffix(filepath.Base(strings.TrimSuffix(page, "/README.md")), ".md")
		for _, e := range examplesIn(text) {
			switch {
			case e.excuse() != "":
			case tooBig.MatchString(e.command):
				t.Errorf("%s: %s cannot run in a test; list it in unrun, with the reason", page, e.command)
			default:
				scripts[name] += e.script()
			}
		}
	}
	return scripts
}

func runPage(t *testing.T, name, script string, environment []string) {
	presumed, err := txtar.ParseFile(filepath.Join("testdata/docs", name+".txtar"))
	if errors.Is(err, fs.ErrNotExist) {
		presumed, err = &txtar.Archive{}, nil
	}
	root := t.TempDir()
	dir := filepath.Join(root, "work")
	if err := errors.Join(err, os.Mkdir(dir, 0o700), txtar.Write(presumed, dir)); err != nil {
		t.Fatal(err)
	}
	for _, program := range []string{"kubectl", "az", "curl"} {
		called := regexp.MustCompile(`[\s(']` + program + ` `).MatchString(script + string(txtar.Format(presumed)))
		if _, err := exec.LookPath(program); called && err != nil {
			t.Skipf("%s is not installed", program)
		}
	}
	script = `. "$REPO/cmd/relapse/testdata/docs/shell.sh"; set -e` + "\n" + string(presumed.Comment) + "set +e\n" + script + "close\n"
	shell := exec.CommandContext(t.Context(), "sh", "-c", script)
	shell.Dir, shell.Env = dir, append(slices.Clone(environment), "HOME="+root, "TMPDIR="+root)
	if printed, err := shell.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, printed)
	}
}
