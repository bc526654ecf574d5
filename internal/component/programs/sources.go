package programs

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// notOffered says that a source does not have a release, as opposed to having
// it and failing to deliver.
type notOffered struct{ error }

// sources is where Kubernetes may come from, as the environment says.
type sources struct {
	mirror *url.URL
	// build is on, off, or empty: only what no other source offers.
	build string
}

func kubernetesSources() (from sources, err error) {
	if from.build = os.Getenv("RELAPSE_KUBE_BUILD"); from.build != "" && from.build != "on" && from.build != "off" {
		return from, fmt.Errorf("RELAPSE_KUBE_BUILD is %q; it must be on, off or unset", from.build)
	}
	from.mirror, err = mirror()
	return from, err
}

// installKubernetes tries each source in turn. A build can take hours, so it is
// not the answer to a package that is broken or a download that went wrong.
func (s Store) installKubernetes(ctx context.Context, tag, out, work string) error {
	from, err := kubernetesSources()
	if err != nil {
		return err
	}
	var failures error
	offered := false
	failed := func(source string, err error) bool {
		_, absent := errors.AsType[notOffered](err)
		offered = offered || !absent
		failures = errors.Join(failures, fmt.Errorf("from %s: %w", source, err))
		return err != nil
	}
	installed := !failed("conda-forge", s.fromConda(ctx, tag, out, work)) ||
		ctx.Err() == nil && !failed("the release download", s.fromMirror(ctx, from.mirror, tag, out))
	switch {
	case installed || ctx.Err() != nil:
	case from.build == "off":
		failed("its Go module", errors.New("RELAPSE_KUBE_BUILD is off"))
	case offered && from.build != "on":
		failed("its Go module", errors.New("not tried, since a build can take hours; RELAPSE_KUBE_BUILD=on allows it"))
	default:
		installed = !failed("its Go module", s.fromModule(ctx, tag, out, work))
	}
	if installed || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("the Kubernetes release %s could not be installed:\n%w\n--kube-bin names a folder of programs that you have", tag[1:], failures)
}

// PendingKubernetes says how a version would be got, or "" if the cache has it.
func (s Store) PendingKubernetes(version string) (string, error) {
	tag, err := KubernetesVersion(version)
	if err != nil || s.has("kubernetes-"+tag, controlPlane()) {
		return "", err
	}
	from, err := kubernetesSources()
	var ways []string
	if _, err := exec.LookPath("micromamba"); err == nil {
		ways = append(ways, "install from conda-forge")
	}
	if from.mirror != nil {
		ways = append(ways, "download from "+from.mirror.Redacted())
	}
	if from.build != "off" {
		ways = append(ways, "build from its Go module, which can take hours")
	}
	if len(ways) == 0 {
		ways = []string{"no source is available"}
	}
	return fmt.Sprintf("Kubernetes %s: %s", tag[1:], strings.Join(ways, "; or else ")), err
}

// root is the folder of the cache's entries for this platform.
func (s Store) root() (dir string, err error) {
	if dir = s.Dir; dir == "" {
		dir, err = CacheDir()
	}
	return filepath.Join(dir, "programs", runtime.GOOS+"-"+runtime.GOARCH), err
}

func (s Store) has(name string, files []string) bool {
	root, err := s.root()
	return err == nil && holds(filepath.Join(root, name), files) == nil
}

// HasProgram says that the cache holds a module's program at an exact version.
func (s Store) HasProgram(r Release) bool {
	r.Version = "v" + strings.TrimPrefix(r.Version, "v")
	return s.has(r.entryName(), []string{r.programName(r.Module)})
}
