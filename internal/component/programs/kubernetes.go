package programs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/relapse/relapse/internal/component/child"
)

// The programs of a control plane, which are also their component names.
const (
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
)

func controlPlane() []string { return []string{APIServer, ControllerManager, Scheduler} }

var release = regexp.MustCompile(`^v1\.(\d+)\.\d+(-[0-9A-Za-z.]+)?$`)

// KubernetesVersion turns 1.34.3 or v1.34.3 into the latter.
func KubernetesVersion(version string) (string, error) {
	tag := "v" + strings.TrimPrefix(version, "v")
	if !release.MatchString(tag) {
		return "", fmt.Errorf("%q is not a Kubernetes release; give all three numbers, as in 1.34.3", version)
	}
	return tag, nil
}

// KubeBin checks a folder of the user's own control plane programs, and returns
// its absolute path.
func KubeBin(dir string) (string, error) {
	if err := holds(dir, controlPlane()); err != nil {
		return "", fmt.Errorf("%w; it needs %s", err, strings.Join(controlPlane(), ", "))
	}
	return filepath.Abs(dir)
}

// Kubernetes returns a folder of control plane programs: from the cache, else
// from conda-forge, else from the release download, else built from their Go module.
func (s Store) Kubernetes(ctx context.Context, version string) (string, error) {
	tag, err := KubernetesVersion(version)
	if err != nil {
		return "", err
	}
	return s.entry(ctx, "kubernetes-"+tag, controlPlane(), func(out, work string) error { return s.installKubernetes(ctx, tag, out, work) })
}

// micromamba runs a command on a release's package. Its error quotes standard
// error alone, which holds the reason and no progress bars.
func micromamba(ctx context.Context, tag string, stdout io.Writer, args ...string) error {
	return child.Run(ctx, child.Spec{
		Command: slices.Concat([]string{"micromamba"}, args, []string{"--override-channels", "--channel", "conda-forge", "kubernetes-server==" + tag[1:]}),
		Env:     []string{"MAMBA_REGISTER_ENVS=false"},
		Stdout:  stdout,
	})
}

func condaLists(ctx context.Context, tag string) bool {
	var answer bytes.Buffer
	var found struct{ Result struct{ Pkgs []struct{} } }
	return micromamba(ctx, tag, &answer, "search", "--json") == nil && json.Unmarshal(answer.Bytes(), &found) == nil && len(found.Result.Pkgs) > 0
}

func (s Store) fromConda(ctx context.Context, tag, out, work string) error {
	if _, err := exec.LookPath("micromamba"); err != nil {
		return notOffered{errors.New("micromamba is not on PATH")}
	}
	s.say("installing Kubernetes %s from conda-forge", tag)
	prefix := filepath.Join(work, "conda")
	// --quiet would also silence the reason for a failure.
	if err := micromamba(ctx, tag, io.Discard, "create", "--yes", "--no-pin", "--prefix", prefix); err != nil {
		if !condaLists(ctx, tag) {
			return notOffered{err}
		}
		return err
	}
	for _, name := range controlPlane() {
		program := filepath.Join(out, name)
		if err := copyProgram(filepath.Join(prefix, "bin", name), program); err != nil {
			return err
		}
		// A build that needs its environment's libraries is of no use in the cache.
		if err := child.Run(ctx, child.Spec{Command: []string{program, "--version"}}); err != nil {
			return err
		}
	}
	return nil
}

func (s Store) fromModule(ctx context.Context, tag, out, work string) error {
	const module, stamp = "k8s.io/kubernetes", " -X k8s.io/component-base/version."
	b := build{store: s, what: "Kubernetes " + tag, work: work}
	// Each staging repository is published as v0.X.Y.
	if _, err := b.require(ctx, module, tag, "v0"+strings.TrimPrefix(tag, "v1")); err != nil {
		return err
	}
	var packages []string
	for _, name := range controlPlane() {
		_ = os.Remove(filepath.Join(out, name)) // whatever another source left
		packages = append(packages, module+"/cmd/"+name)
	}
	// Clients refuse a server that does not know its version.
	flags := stamp + "gitVersion=" + tag + stamp + "gitMajor=1" + stamp + "gitMinor=" + release.FindStringSubmatch(tag)[1]
	return b.compile(ctx, work, out+string(filepath.Separator), flags, packages...)
}

func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	// A process forked meanwhile would inherit a file open for writing, and
	// Linux refuses to run such a file.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	target, err := os.OpenFile(to, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
