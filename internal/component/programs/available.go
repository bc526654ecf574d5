package programs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/component/child"
)

// KubernetesSource says where a version's programs would come from, without asking
// that source. It fails if this machine has no way to get them.
func (s Store) KubernetesSource(release string) (string, error) {
	tag, err := KubernetesVersion(release)
	if err != nil {
		return "", err
	}
	if s.has("kubernetes-"+tag, controlPlane()) {
		return "in the cache", nil
	}
	from, err := kubernetesSources()
	if err != nil {
		return "", err
	}
	onPath := func(program string) bool { _, err := exec.LookPath(program); return err == nil }
	packaged := slices.Contains([]string{"linux/amd64", "darwin/arm64"}, runtime.GOOS+"/"+runtime.GOARCH)
	switch {
	case packaged && onPath("micromamba"):
		return "not in the cache; conda-forge will be tried first", nil
	case from.mirror != nil && runtime.GOOS == "linux": // the project releases no servers for other systems
		return "not in the cache; it will be downloaded from " + from.mirror.Redacted(), nil
	case from.build != "off" && onPath("go"):
		return "not in the cache; it will be built with Go, which can take hours", nil
	}
	return "", errors.New("it is not in the cache, and neither conda-forge, the release download nor a build with Go is available")
}

// GoVersion returns that of the go on PATH. It fails for one too old to fetch the toolchain that a module asks for.
func GoVersion(ctx context.Context) (string, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return "", errors.New("there is no go on PATH")
	}
	var out bytes.Buffer
	err := child.Run(ctx, child.Spec{Command: []string{"go", "env", "GOVERSION"}, Dir: os.TempDir(), Env: []string{"GOTOOLCHAIN=local"}, Stdout: &out})
	found := strings.TrimSpace(out.String())
	if err == nil && version.IsValid(found) && version.Compare(found, "go1.21") < 0 {
		err = fmt.Errorf("%s is older than go1.21", found)
	}
	return found, err
}
