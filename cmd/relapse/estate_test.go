package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/component/child"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/text/nested"
	"github.com/relapse/relapse/reports"
)

// estate is a cluster and a subscription from `relapse up`, which stand for
// ones that a user would hate to see changed.
type estate struct {
	*testing.T
	// dir holds the journals, the reports and the temporary files of the runs.
	dir     string
	vars    map[string]string
	context string
	kube    *kube.Client
	azure   *azure.Client
	faults  *emulatorapi.Client
	planted []string
	kinds   []schema.GroupVersionResource
	before  map[string]any
}

// newEstate gives env to `relapse up`.
func newEstate(t *testing.T, env ...string) *estate {
	e := &estate{T: t, dir: t.TempDir(), vars: map[string]string{}}
	home := t.TempDir()
	envFile := filepath.Join(home, "env")
	up, err := child.Start(child.Spec{Command: []string{"relapse", "up", "--env-file", envFile}, Dir: home, Env: append(env, "RELAPSE_STATE="+home)})
	e.must(err)
	t.Cleanup(func() { up.Stop(30 * time.Second) })
	for _, err := os.Stat(envFile); err != nil; _, err = os.Stat(envFile) {
		select {
		case <-up.Done():
			t.Fatalf("relapse up: %v", up.Wait())
		case <-time.After(50 * time.Millisecond):
		}
	}
	exported, err := exec.Command("env", "-i", "sh", "-c", `. "$0" && env`, envFile).Output()
	e.must(err)
	for line := range strings.Lines(string(exported)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		e.vars[name] = value
	}

	kubeconfig, err := os.ReadFile(e.vars["KUBECONFIG"])
	e.must(err)
	only, err := kube.ParseContext(kubeconfig)
	e.must(err)
	e.context = only.Name
	e.kube, err = only.Connect()
	e.must(err)
	e.azure, err = azure.Open(t.Context(), azure.Settings{
		Endpoint: e.vars["RELAPSE_ARM_ENDPOINT"], Token: e.vars["RELAPSE_ARM_TOKEN"], CAFile: e.vars["RELAPSE_ARM_CA"],
		Subscription: e.vars["RELAPSE_SUBSCRIPTION"], ResourceGroup: e.vars["RELAPSE_RESOURCE_GROUP"], Cluster: e.vars["RELAPSE_CLUSTER"],
	})
	e.must(err)
	e.faults, err = emulatorapi.New(e.azure)
	e.must(err)
	for _, secret := range append(only.Credentials(), e.vars["RELAPSE_ARM_TOKEN"], "planted-before-the-run", "planted-by-the-scenario") {
		e.planted = append(e.planted, secret, base64.StdEncoding.EncodeToString([]byte(secret)))
	}
	e.must(os.Mkdir(filepath.Join(e.dir, "tmp"), 0o700))
	e.create("testdata/crash/before.yaml")
	e.remember()
	return e
}

func (e *estate) must(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

// run is a subtest after which everything must be as it was.
func (e *estate) run(name string, test func(*estate)) {
	e.Run(name, func(t *testing.T) {
		sub := *e
		sub.T = t
		test(&sub)
		sub.isAsBefore()
	})
}

func (e *estate) create(file string) {
	f, err := os.Open(file)
	e.must(err)
	defer f.Close()
	for decoder := yaml.NewYAMLOrJSONDecoder(f, 4096); ; {
		var o unstructured.Unstructured
		if decoder.Decode(&o) != nil {
			return
		}
		resource, err := e.kube.Find(e.Context(), o.GroupVersionKind())
		e.must(err)
		_, err = e.kube.In(resource, o.GetNamespace()).Create(e.Context(), &o, metav1.CreateOptions{})
		e.must(err)
	}
}

// The three ways to run a scenario on a shared cluster.
func (e *estate) onExisting(scenario string, more ...string) []string {
	return runArgs(scenario, more, "--target", "existing", "--context", e.context)
}

func (e *estate) onItsCluster(scenario string, more ...string) []string {
	return runArgs(scenario, more, "--target", "aks", "--resource-group", e.azure.ResourceGroup, "--cluster", e.azure.Cluster)
}

func (e *estate) onNewCluster(scenario string, more ...string) []string {
	return runArgs(scenario, more, "--target", "aks", "--region", "swedencentral")
}

func runArgs(scenario string, more []string, target ...string) []string {
	if strings.HasSuffix(scenario, ".yaml") {
		scenario, _ = filepath.Abs(filepath.Join("testdata/crash", scenario))
	}
	return slices.Concat([]string{"run", scenario, "--yes"}, target, more)
}

// command is relapse, with a mishap such as "kill 3" at that step of its journal.
func (e *estate) command(mishap string, args ...string) (*exec.Cmd, *bytes.Buffer) {
	cmd := exec.CommandContext(e.Context(), "relapse-mishap", args...)
	cmd.Dir = e.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + e.dir, "MISHAP=" + mishap, "MARKER=" + filepath.Join(e.dir, "marker"),
		"RELAPSE_STATE=" + filepath.Join(e.dir, "state"), "TMPDIR=" + filepath.Join(e.dir, "tmp"),
		"RELAPSE_TIME_SCALE=" + cmp.Or(os.Getenv("RELAPSE_TIME_SCALE"), "2"),
	}
	for _, name := range []string{"KUBECONFIG", "RELAPSE_ARM_ENDPOINT", "RELAPSE_ARM_CA", "RELAPSE_ARM_TOKEN"} {
		cmd.Env = append(cmd.Env, name+"="+e.vars[name])
	}
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	return cmd, &output
}

// killed is the exit code of a process that a signal has ended.
const killed = -1

func (e *estate) relapse(mishap string, args ...string) (code int, output string) {
	e.Helper()
	cmd, printed := e.command(mishap, args...)
	e.must(cmd.Start())
	return e.finish(cmd, printed)
}

// pause starts relapse, and returns once it stands at that step of its journal.
func (e *estate) pause(step string, args ...string) (_ *exec.Cmd, printed *bytes.Buffer, resume func()) {
	e.Helper()
	cmd, printed := e.command("pause"+step, args...)
	stdin, err := cmd.StdinPipe()
	e.must(err)
	e.must(cmd.Start())
	e.must(wait.PollUntilContextTimeout(e.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return os.Remove(filepath.Join(e.dir, "paused")) == nil, nil
	}))
	return cmd, printed, func() { e.must(stdin.Close()) }
}

// finish awaits a command, and searches all that it has written for secrets.
func (e *estate) finish(cmd *exec.Cmd, printed *bytes.Buffer) (code int, output string) {
	e.Helper()
	_ = cmd.Wait() // the exit code says it all
	written := map[string]string{"its output": printed.String()}
	for _, folder := range []string{"state", "relapse-out"} {
		_ = filepath.WalkDir(filepath.Join(e.dir, folder), func(path string, _ fs.DirEntry, _ error) error {
			data, _ := os.ReadFile(path)
			written[path] = string(data)
			return nil
		})
	}
	for where, text := range written {
		for _, secret := range e.planted {
			if strings.Contains(text, secret) {
				e.Errorf("%q has written %.24q to %s", cmd.Args, secret, where)
			}
		}
	}
	return cmd.ProcessState.ExitCode(), printed.String()
}

// expect runs relapse, which must exit with code and print each of texts.
func (e *estate) expect(code int, mishap string, args []string, texts ...string) {
	e.Helper()
	got, output := e.relapse(mishap, args...)
	if got != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(output, text) }) {
		e.Fatalf("%q (%s): exit %d, want %d and %q:\n%s", args, mishap, got, code, texts, output)
	}
}

func (e *estate) clean(texts ...string) { e.Helper(); e.expect(0, "", []string{"clean"}, texts...) }

func (e *estate) record() reports.Run {
	e.Helper()
	run, err := reports.Read(filepath.Join(e.dir, "relapse-out", "run.json"))
	e.must(err)
	return run
}

func (e *estate) remember() {
	served, err := e.kube.Typed.Discovery().ServerPreferredResources()
	e.must(err)
	e.kinds = nil
	for _, list := range served {
		version, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, r := range list.APIResources {
			if slices.Contains(r.Verbs, "watch") && r.Name != "events" {
				e.kinds = append(e.kinds, version.WithResource(r.Name))
			}
		}
	}
	// The controllers of a new cluster are still making its own objects.
	for e.before = nil; e.changes() != ""; time.Sleep(500 * time.Millisecond) {
		e.before = e.snapshot()
	}
}

// changes is a diff of the things that differ, without their neighbours.
func (e *estate) changes() string {
	before, now := maps.Clone(e.before), e.snapshot()
	for name := range before {
		if reflect.DeepEqual(before[name], now[name]) {
			delete(before, name)
			delete(now, name)
		}
	}
	return gocmp.Diff(before, now)
}

// isAsBefore lets the controllers catch up: a cordon's taint goes after the cordon.
func (e *estate) isAsBefore() {
	e.Helper()
	var diff string
	if wait.PollUntilContextTimeout(e.Context(), 500*time.Millisecond, 20*time.Second, true, func(context.Context) (bool, error) {
		diff = e.changes()
		return diff == "", nil
	}) != nil {
		e.Fatalf("something is left behind (-before +after):\n%s", diff)
	}
}

// snapshot is every object of the cluster, every resource of the subscription,
// and the files that a run may leave.
func (e *estate) snapshot() map[string]any {
	all := map[string]any{}
	for _, kind := range e.kinds {
		list, err := e.kube.Dynamic.Resource(kind).List(e.Context(), metav1.ListOptions{})
		e.must(err)
		for _, o := range list.Items {
			all[kind.Resource+" "+o.GetNamespace()+"/"+o.GetName()] = without(o.Object,
				"status", "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "renewTime")
		}
	}
	subscription := "/subscriptions/" + e.azure.Subscription
	for _, collection := range append(azure.Types(), subscription+"/resourcegroups", subscription+"/resources") {
		list := e.azure.List
		if strings.HasPrefix(collection, "/") {
			list = e.azure.ListPath
		}
		resources, err := list(e.Context(), collection)
		e.must(err)
		for _, resource := range resources {
			// AKS spells enableAutoScaling out only once a pool has been updated.
			all[filepath.Base(collection)+" "+nested.Text(resource, "id")] = without(resource, "etag", "eTag", "enableAutoScaling")
		}
	}
	for _, pattern := range []string{"marker", "state/*", "tmp/*"} {
		files, _ := filepath.Glob(filepath.Join(e.dir, pattern))
		for _, file := range files {
			all[file] = "a file"
		}
	}
	return all
}

func without(value any, keys ...string) any {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			if value[key] = without(field, keys...); slices.Contains(keys, key) {
				delete(value, key)
			}
		}
	case []any:
		for _, item := range value {
			without(item, keys...)
		}
	}
	return value
}
