package kindcluster

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/component/child"
)

// Image returns kind's node image for a Kubernetes version. kind may push a tag
// again for a later release of its own, so the default version has its digest.
func Image(version string) string {
	digests := map[string]string{"1.34.3": "@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48"}
	version = strings.TrimPrefix(version, "v")
	return "kindest/node:v" + version + digests[version]
}

// Local returns the image's bare tag if the engine has that. An image that was loaded
// from an archive or retagged from a mirror has lost its digest, and would be pulled again.
func (e Engine) Local(ctx context.Context, image string) string {
	if tag, _, pinned := strings.Cut(image, "@"); pinned && e.HasImage(ctx, tag) && !e.HasImage(ctx, image) {
		return tag
	}
	return image
}

func (e Engine) output(ctx context.Context, args ...string) (string, error) {
	var out bytes.Buffer
	err := child.Run(ctx, child.Spec{Command: append([]string{string(e)}, args...), Stdout: &out})
	return strings.TrimSpace(out.String()), err
}

// HasImage says whether the engine has an image without pulling it.
func (e Engine) HasImage(ctx context.Context, image string) bool {
	_, err := e.output(ctx, "image", "inspect", "--format", "{{.Id}}", "--", image)
	return err == nil
}

// Shell runs a script and returns its output.
type Shell func(ctx context.Context, script string, input []byte, args ...string) (string, error)

// Throwaway returns a Shell that gives each script an unprivileged container of an image
// that the engine has, and removes it. It is on kind's network, if there is one yet.
func (e Engine) Throwaway(ctx context.Context, image string) Shell {
	run := []string{"run", "--rm", "--pull=never", "--entrypoint", "sh"}
	if _, err := e.output(ctx, "network", "inspect", "kind"); err == nil {
		run = append(run, "--network", "kind")
	}
	return func(ctx context.Context, script string, _ []byte, args ...string) (string, error) {
		return e.output(ctx, slices.Concat(run, []string{"--", image, "-euc", script, "sh"}, args)...)
	}
}

// save writes an image for the nodes' platform alone, where the engine can. With the
// containerd image store, a plain save names platforms that it lacks, and kind's import fails.
func (e Engine) save(ctx context.Context, image, archive string) error {
	if e == "docker" {
		if platform, err := e.output(ctx, "version", "--format", "{{.Server.Os}}/{{.Server.Arch}}"); err == nil {
			// Docker before 28 has no --platform.
			if _, err := e.output(ctx, "save", "--platform", platform, "--output", archive, "--", image); err == nil {
				return nil
			}
		}
	}
	if _, err := e.output(ctx, "save", "--output", archive, "--", image); err != nil {
		return fmt.Errorf("load %s, which must be built or pulled first: %w", image, err)
	}
	return nil
}

// catalogImage is what the catalog's pods run.
const catalogImage = "registry.k8s.io/pause:3.10.1"

const aliasPauseScript = `images=$(ctr -n k8s.io images list --quiet)
echo "$images" | grep -qxF "$1" && exit
own=$(echo "$images" | grep "^${1%:*}:" | tail -n 1)
[ -z "$own" ] || ctr -n k8s.io images tag "$own" "$1"`

// AliasPause gives a node's own pause image the tag that the catalog uses, so that
// its scenarios pull nothing. Node images differ in which tag they hold.
func AliasPause(ctx context.Context, node Shell) error {
	_, err := node(ctx, aliasPauseScript, nil, catalogImage)
	return err
}
