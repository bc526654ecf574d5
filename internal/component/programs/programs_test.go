package programs_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/component/programs"
)

// machine is a PATH that holds only what a test puts there, and an empty cache.
type machine struct {
	*testing.T
	store      programs.Store
	path, real string
}

func newMachine(t *testing.T) machine {
	m := machine{T: t, store: programs.Store{Dir: t.TempDir()}, path: t.TempDir(), real: os.Getenv("PATH")}
	t.Setenv("PATH", m.path)
	t.Setenv("RELAPSE_KUBE_MIRROR", "off")
	t.Setenv("RELAPSE_KUBE_BUILD", "")
	return m
}

func (m machine) write(path, text string) {
	m.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)); err != nil {
		m.Fatal(err)
	}
}

func (m machine) install(name, script string) {
	m.write(filepath.Join(m.path, name), "#!/bin/sh\nPATH='"+m.real+"'\n"+script)
}

// conda installs a micromamba that runs then after each program that it unpacks.
func (m machine) conda(then string) {
	m.install("micromamba", `echo "$*" >>"$0.calls"; mkdir -p "$5/bin"
for name in kube-apiserver kube-controller-manager kube-scheduler; do
	printf '#!/bin/sh\necho from conda\n' >"$5/bin/$name"; `+then+`
done`)
}

// proxy installs Go, with a module proxy that is a folder of the given modules.
func (m machine) proxy(modules map[string]map[string]string) {
	root := m.TempDir()
	for release, files := range modules {
		var archive bytes.Buffer
		zipped := zip.NewWriter(&archive)
		for name, text := range files {
			w, _ := zipped.Create(release + "/" + name)
			_, _ = w.Write([]byte(text))
		}
		zipped.Close()
		module, version, _ := strings.Cut(release, "@")
		base := filepath.Join(root, module, "@v", version)
		m.write(base+".zip", archive.String())
		m.write(base+".mod", files["go.mod"])
		m.write(base+".info", `{"Version":"`+version+`"}`)
	}
	m.install("go", `GOPROXY='file://`+root+`' GOSUMDB=off GOFLAGS=-modcacherw GOMODCACHE='`+m.TempDir()+`' exec go "$@"`)
}

func (m machine) says(program string) string {
	m.Helper()
	out, err := exec.Command(program).CombinedOutput()
	if err != nil {
		m.Fatalf("%s: %v", program, err)
	}
	return strings.TrimSpace(string(out))
}

func (m machine) kubernetes() string {
	m.Helper()
	dir, err := m.store.Kubernetes(m.Context(), "1.34.3")
	if err != nil {
		m.Fatal(err)
	}
	return dir
}

func (m machine) calls() []string {
	text, _ := os.ReadFile(filepath.Join(m.path, "micromamba.calls"))
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

func TestRunsThatStartTogetherInstallOnce(t *testing.T) {
	m := newMachine(t)
	m.conda("sleep 0.1")
	var runs sync.WaitGroup
	for range 3 {
		runs.Go(func() {
			if dir, err := m.store.Kubernetes(t.Context(), "v1.34.3"); err != nil {
				t.Error(err)
			} else if _, err := programs.KubeBin(dir); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	m.kubernetes()
	if calls := m.calls(); len(calls) != 1 || !strings.HasSuffix(calls[0], "conda-forge kubernetes-server==1.34.3") {
		t.Errorf("micromamba was called with %q", calls)
	}
}

func TestAnInterruptedInstallLeavesNothingToTrust(t *testing.T) {
	m := newMachine(t)
	m.conda(`touch "$0.begun"; sleep 600`)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			if _, err := os.Stat(filepath.Join(m.path, "micromamba.begun")); err == nil {
				cancel()
			}
		}
	}()
	if _, err := m.store.Kubernetes(ctx, "1.34.3"); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if left, _ := filepath.Glob(filepath.Join(m.store.Dir, "*", "*", "*", "*")); len(left) > 0 {
		t.Errorf("the cache holds %q", left)
	}
	m.conda(":")
	if got := m.says(filepath.Join(m.kubernetes(), programs.Scheduler)); got != "from conda" {
		t.Errorf("got %q", got)
	}
}

func TestADamagedEntryIsReplaced(t *testing.T) {
	m := newMachine(t)
	m.conda(":")
	m.write(filepath.Join(m.kubernetes(), programs.APIServer), "")
	if got := m.says(filepath.Join(m.kubernetes(), programs.APIServer)); got != "from conda" {
		t.Errorf("got %q", got)
	}
}

func TestTheModuleIsBuiltWhereCondaFails(t *testing.T) {
	const main = `package main; import "k8s.io/component-base/version"; func main() { version.Print() }`
	m := newMachine(t)
	m.install("micromamba", "echo no such package >&2; exit 1")
	m.proxy(map[string]map[string]string{
		"k8s.io/kubernetes@v1.34.3": {
			"go.mod":                              "module k8s.io/kubernetes\ngo 1.24.0\nrequire k8s.io/component-base v0.0.0\nreplace k8s.io/component-base => ./staging/base\n",
			"cmd/kube-apiserver/main.go":          main,
			"cmd/kube-controller-manager/main.go": main,
			"cmd/kube-scheduler/main.go":          main,
		},
		"k8s.io/component-base@v0.34.3": {
			"go.mod":             "module k8s.io/component-base\n",
			"version/version.go": "package version; var gitVersion, gitMajor, gitMinor string; func Print() { println(gitVersion, gitMajor, gitMinor) }",
		},
	})
	var told []string
	m.store.Status = func(text string) { told = append(told, text) }
	if got := m.says(filepath.Join(m.kubernetes(), programs.APIServer)); got != "v1.34.3 1 34" {
		t.Errorf("the program's version is %q", got)
	}
	if !strings.Contains(strings.Join(told, "\n"), "building Kubernetes v1.34.3") {
		t.Errorf("the user was told only %q", told)
	}

	_, err := m.store.Kubernetes(t.Context(), "1.99.0")
	for _, want := range []string{"--kube-bin", "no such package", "k8s.io/kubernetes@v1.99.0"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in %v", want, err)
		}
	}
}

func TestAReleaseIsBuiltOnceAndAFailureLeavesNoEntry(t *testing.T) {
	m := newMachine(t)
	m.proxy(map[string]map[string]string{
		"example.com/op@v1.14.0": {
			"go.mod":       "module example.com/op\ngo 1.24.0\nrequire (\nexample.com/op/api v0.0.0\nexample.com/op/sdk v0.3.0\n)\nreplace example.com/op/api => ./api\nreplace example.com/op/sdk => ./sdk\n",
			"doc.go":       "package op",
			"core/main.go": `package main; import ("example.com/op/api"; "example.com/op/sdk"); func main() { println(api.Tag, sdk.Tag) }`,
			"bad/main.go":  "package main; func main() { missing() }",
		},
		"example.com/op/api@v1.14.0": {"go.mod": "module example.com/op/api\n", "api.go": `package api; const Tag = "together"`},
		"example.com/op/sdk@v0.3.0":  {"go.mod": "module example.com/op/sdk\n", "sdk.go": `package sdk; const Tag = "apart"`},
	})
	version, err := m.store.Resolve(t.Context(), "example.com/op", "1.14.0")
	if err != nil {
		t.Fatal(err)
	}
	release := programs.Release{Module: "example.com/op", Version: version, Main: programs.Main{Package: ".", Roots: []string{".", "core"}}}
	for want, bad := range map[string]programs.Release{
		"download example.com/op v1.99.0":       {Module: release.Module, Version: "v1.99.0"},
		"download example.com/other v1.14.0":    {Module: "example.com/other", Version: version},
		"is package op, which is not a program": {Module: release.Module, Version: version},
		"undefined: missing":                    {Module: release.Module, Version: version, Main: programs.Main{Package: "bad"}},
	} {
		if _, err := m.store.Program(t.Context(), bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in %v", want, err)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(m.store.Dir, "*", "*", "*", "*")); len(left) > 0 {
		t.Errorf("the cache holds %q", left)
	}

	for range 2 {
		program, err := m.store.Program(t.Context(), release)
		if err != nil || m.says(program) != "together apart" {
			t.Fatalf("got %s, %v", program, err)
		}
		root, err := m.store.Derive(t.Context(), release, nil, func(root string) ([]byte, error) { return []byte(filepath.Base(root)), nil })
		if err != nil || string(root) != "core" {
			t.Fatalf("got %s, %v", root, err)
		}
		m.install("go", "exit 1") // the cache needs no Go
	}
}

func TestAVersionIsMadeBySwappingAModule(t *testing.T) {
	m := newMachine(t)
	provider := func(tag string) map[string]string {
		return map[string]string{"go.mod": "module example.com/provider\n", "p.go": `package provider; const Tag = "` + tag + `"`}
	}
	m.proxy(map[string]map[string]string{
		"example.com/op@v1.2.0": {
			"go.mod":  "module example.com/op\ngo 1.24.0\nrequire example.com/provider v0.0.0\nreplace example.com/provider => ./provider\n",
			"main.go": `package main; import "example.com/provider"; func main() { println(provider.Tag) }`,
		},
		"example.com/provider@v0.1.0": provider("good"),
		"example.com/provider@v0.2.0": provider("bad"),
	})
	build := func(tag string) (string, error) {
		return m.store.Program(t.Context(), programs.Release{
			Module: "example.com/op", Version: "v1.1.0", Main: programs.Main{Package: "."},
			Build: programs.Build{Base: "v1.2.0", Replace: map[string]string{"example.com/provider": tag}},
		})
	}
	for tag, want := range map[string]string{"v0.1.0": "good", "v0.2.0": "bad"} {
		if program, err := build(tag); err != nil || m.says(program) != want {
			t.Errorf("%s: got %s, %v", tag, program, err)
		}
	}
	if _, err := build("v0.3.0"); !errors.As(err, new(programs.Unavailable)) {
		t.Errorf("for a module that is not served, got %v", err)
	}
}

func TestACheckoutIsBuiltAsItIsNow(t *testing.T) {
	m := newMachine(t)
	m.proxy(nil)
	checkout := t.TempDir()
	m.write(filepath.Join(checkout, "go.mod"), "module example.com/op\ngo 1.24.0\n")
	versions := map[string]bool{}
	for _, edit := range []string{"first", "second"} {
		m.write(filepath.Join(checkout, "main.go"), `package main; func main() { println("`+edit+`") }`)
		program, version, err := m.store.Checkout(t.Context(), checkout, programs.Main{}, t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		if got := m.says(program); got != edit || versions[version] {
			t.Errorf("after the %s edit the program says %q, at version %s", edit, got, version)
		}
		versions[version] = true
	}
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	m := newMachine(t)
	_, noSource := m.store.Kubernetes(t.Context(), "1.34.3")
	_, short := m.store.Kubernetes(t.Context(), "1.34")
	_, noGo := m.store.Program(t.Context(), programs.Release{Module: "example.com/op", Version: "v1.8.4"})
	_, noPrograms := programs.KubeBin(t.TempDir())
	for want, err := range map[string]error{
		"micromamba is not on PATH":         noSource,
		"all three numbers":                 short,
		"example.com/op v1.8.4 needs Go":    noGo,
		"holds no kube-apiserver; it needs": noPrograms,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in %v", want, err)
		}
	}
}
