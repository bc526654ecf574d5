package programs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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
// from conda-forge, else built from their Go module.
func (s Store) Kubernetes(ctx context.Context, version string) (string, error) {
	tag, err := KubernetesVersion(version)
	if err != nil {
		return "", err
	}
	return s.entry(ctx, "kubernetes-"+tag, controlPlane(), func(out, work string) error {
		condaErr := s.fromConda(ctx, tag, out, work)
		if condaErr == nil || ctx.Err() != nil {
			return condaErr
		}
		if err := s.fromModule(ctx, tag, out, work); err != nil {
			return fmt.Errorf("get Kubernetes %s (or name a folder of its programs with --kube-bin):\nfrom conda-forge: %w\nfrom its Go module: %w", tag, condaErr, err)
		}
		return nil
	})
}

func (s Store) fromConda(ctx context.Context, tag, out, work string) error {
	if _, err := exec.LookPath("micromamba"); err != nil {
		return errors.New("micromamba is not on PATH")
	}
	s.say("installing Kubernetes %s from conda-forge", tag)
	prefix := filepath.Join(work, "conda")
	err := child.Run(ctx, child.Spec{
		Command: []string{"micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", "kubernetes-server==" + tag[1:]},
		Env: []string{"MAMBA_REGISTER_ENVS=false"},
	})
	if err != nil {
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
		_ = os.Remove(filepath.Join(out, name)) // whatever conda-forge left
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
