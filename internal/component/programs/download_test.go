package programs_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/relapse/relapse/internal/component/programs"
)

const downloaded = "#!/bin/sh\necho downloaded\n"

// mirror serves release 1.34.3 on loopback. spoil may answer in its place.
func (m machine) mirror(spoil func(w http.ResponseWriter, file string) bool) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch folder, file := path.Split(r.URL.Path); {
		case folder != "/release/v1.34.3/bin/"+runtime.GOOS+"/"+runtime.GOARCH+"/":
			http.NotFound(w, r)
		case spoil != nil && spoil(w, file):
		case strings.HasSuffix(file, ".sha256"):
			fmt.Fprintf(w, "%X  %s\r\n", sha256.Sum256([]byte(downloaded)), file)
		default:
			fmt.Fprint(w, downloaded)
		}
	}))
	m.Cleanup(server.Close)
	m.Setenv("RELAPSE_KUBE_MIRROR", strings.Replace(server.URL, "//", "//user:hunter2@", 1)+"/release/")
}

// refusal gets a version with a Go that only notes that it was called.
func (m machine) refusal(version string) (text string, built bool) {
	m.Helper()
	m.install("go", `touch "$0.called"; exit 1`)
	_, err := m.store.Kubernetes(m.Context(), version)
	if err == nil {
		m.Fatal("it was installed")
	}
	if left, _ := filepath.Glob(filepath.Join(m.store.Dir, "*", "*", "*"+version, "*")); len(left) > 0 {
		m.Errorf("the cache holds %q", left)
	}
	return err.Error(), os.Remove(filepath.Join(m.path, "go.called")) == nil
}

func TestAReleaseIsAnnouncedAndDownloaded(t *testing.T) {
	m := newMachine(t)
	m.mirror(nil)
	if plan, err := m.store.PendingKubernetes("1.34.3"); !strings.Contains(plan, "Kubernetes 1.34.3: download from http://") || strings.Contains(plan, "hunter2") {
		t.Errorf("the plan is %q, %v", plan, err)
	}
	if got := m.says(filepath.Join(m.kubernetes(), programs.Scheduler)); got != "downloaded" {
		t.Errorf("got %q", got)
	}
	if plan, err := m.store.PendingKubernetes("1.34.3"); plan != "" || err != nil {
		t.Errorf("the plan for what is cached is %q, %v", plan, err)
	}
	if text, built := m.refusal("1.34.4"); !built || !strings.Contains(text, "404") {
		t.Errorf("a release that the mirror lacks: built %t, %s", built, text)
	}
}

func TestABadDownloadIsNeitherKeptNorBuiltAround(t *testing.T) {
	for want, c := range map[string]struct {
		file   string
		answer func(http.ResponseWriter)
	}{
		"fails its checksum": {"kube-scheduler", func(w http.ResponseWriter) { fmt.Fprint(w, downloaded, "more") }},
		"unexpected EOF":     {"kube-apiserver", func(w http.ResponseWriter) { w.Header().Set("Content-Length", "99") }},
		"holds no SHA-256":   {"kube-apiserver.sha256", func(w http.ResponseWriter) { fmt.Fprint(w, "<html>Sign in") }},
		"503":                {"kube-apiserver.sha256", func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) }},
		"404":                {"kube-scheduler.sha256", func(w http.ResponseWriter) { w.WriteHeader(http.StatusNotFound) }},
	} {
		m := newMachine(t)
		m.mirror(func(w http.ResponseWriter, file string) bool {
			if file == c.file {
				c.answer(w)
			}
			return file == c.file
		})
		if text, built := m.refusal("1.34.3"); built || !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("want %q and no build; built %t, %s", want, built, text)
		}
	}
}

func TestAPackageThatDoesNotInstallIsBuiltOnlyOnRequest(t *testing.T) {
	m := newMachine(t)
	m.install("micromamba", `case "$*" in
	search*1.33.2) echo '{"result": {"pkgs": [{}]}}' ;;
	search*) echo '{"result": {"pkgs": []}}' ;;
	*--quiet*) exit 1 ;;
	*) echo progress; echo it requires kubernetes-node >&2; exit 1 ;;
esac`)
	for _, c := range []struct {
		version, setting string
		built            bool
	}{{"1.33.2", "", false}, {"1.33.2", "on", true}, {"1.37.2", "", true}, {"1.37.2", "off", false}} {
		t.Setenv("RELAPSE_KUBE_BUILD", c.setting)
		if text, built := m.refusal(c.version); built != c.built || !strings.Contains(text, "it requires kubernetes-node") || strings.Contains(text, "progress") {
			t.Errorf("%+v: built %t, %s", c, built, text)
		}
	}
}

// The plan shows the sources without using any.
func TestOurTestsHaveNoMirrorByDefault(t *testing.T) {
	m := newMachine(t)
	t.Setenv("RELAPSE_KUBE_MIRROR", "")
	if plan, err := m.store.PendingKubernetes("1.34.3"); err != nil || plan == "" || strings.Contains(plan, "download") {
		t.Errorf("the plan is %q, %v", plan, err)
	}
	t.Setenv("RELAPSE_KUBE_MIRROR", "no")
	if _, err := m.store.PendingKubernetes("1.34.3"); err == nil {
		t.Error("a mirror that is no URL was accepted")
	}
}
