// Package helm holds the step that installs a chart with the user's own helm.
package helm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/relapse/relapse/internal/cleanup/scratch"
	"github.com/relapse/relapse/internal/component/child"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// Kinds names the step.
func Kinds() step.Kinds { return step.Kinds{"helm": &Helm{}} }

// Helm installs a chart, or upgrades its release, with the helm on your PATH. It
// waits for hooks, and not for pods. Each of helm's writes is journalled and undone
// as relapse's own are.
type Helm struct {
	// Chart is a folder or an archive, or a reference such as repo/name or oci://host/name.
	Chart string `json:"chart"`
	// Module is a Go module that holds the chart's folder. The chart is then listed among
	// the arm's components as chart/FOLDER, and can be the scenario's subject.
	Module string `json:"module,omitempty"`
	// Release is the release's name. The default is app.
	Release string `json:"release,omitempty"`
	// Values is a file, a mapping, or a list of both in which later entries win.
	// Params are filled into a mapping, and not into a file.
	Values yamlfile.Node `json:"values,omitzero"`
	// Version is the version of a chart that is given by reference, or that of its module.
	Version string `json:"version,omitempty"`
	// Namespace holds the release, and is made if it is missing. The default is the arm's.
	Namespace string `json:"namespace,omitempty"`

	// location is the chart as helm is told it.
	location string
	values   values
}

// Edit may change an object that helm is about to create.
type Edit func(context.Context, *unstructured.Unstructured) error

// Tools implements step.ToolUser.
func (h *Helm) Tools() []step.Tool {
	tool := step.Tool{Program: "helm", Install: "install Helm 3 or 4: https://helm.sh/docs/intro/install/"}
	if h.Module != "" {
		tool.Components = []string{h.component()}
	}
	return []step.Tool{tool}
}

// ReadFiles implements step.FileReader.
func (h *Helm) ReadFiles(files step.Files) (err error) {
	switch h.location = files.OnDisk(h.Chart); {
	case h.Module != "" && h.Version == "":
		return yamlfile.InField("module", fmt.Errorf(`module %s needs a "version"`, h.Module))
	case h.Module != "" && !filepath.IsLocal(h.Chart):
		return yamlfile.InField("chart", fmt.Errorf("%q is not a folder inside the module", h.Chart))
	case h.Module != "":
	case h.Chart != "" && h.location != "":
		files.Note(h.location)
	case IsReference(h.Chart):
		h.location = h.Chart
	default:
		return yamlfile.InField("chart", fmt.Errorf("there is no chart %q: it is no file or folder, and no reference such as repo/name", h.Chart))
	}
	h.values, err = readValues(files, h.Values)
	return yamlfile.InField("values", err)
}

// IsReference says whether a chart is written as repo/name or as a URL.
func IsReference(chart string) bool {
	repo, name, _ := strings.Cut(chart, "/")
	return strings.Contains(chart, "://") && !strings.HasPrefix(chart, "-") ||
		len(validation.IsDNS1123Subdomain(strings.ReplaceAll(strings.ToLower(repo), "_", "-"))) == 0 && name != "" && !strings.ContainsAny(name, "/.")
}

// Validate refuses the names that helm would.
func (h *Helm) Validate() error {
	if h.Release != "" && (len(h.Release) > 53 || len(validation.IsDNS1123Subdomain(h.Release)) > 0) {
		return yamlfile.InField("release", fmt.Errorf("%q cannot name a release; use up to 53 lowercase letters, digits and dashes", h.Release))
	}
	return nil
}

func (h *Helm) release() string { return cmp.Or(h.Release, "app") }

// Plan cannot know what a chart holds without running helm.
func (h *Helm) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	text := fmt.Sprintf("install or upgrade the Helm release %s from %s", h.release(), h.Chart)
	if h.Namespace != "" {
		text += " in " + h.Namespace
	}
	return []step.Change{{Text: text, ClusterWide: true, Verbatim: true}}, nil
}

// Do names the release if it is new, or its manifests differ from before.
func (h *Helm) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	return h.Install(ctx, arm, nil)
}

// Install is Do, with each new object passed through edit unless that is nil.
func (h *Helm) Install(ctx context.Context, arm *step.Arm, edit Edit) (changed []string, err error) {
	if why := h.Tools()[0].Missing(); why != "" {
		return nil, errors.New("the chart " + why)
	}
	namespace, err := arm.Namespace(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := scratch.New()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, dir.Remove()) }()
	log, err := arm.OpenLog("helm")
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	kubeconfig := dir.Join("kubeconfig")
	stop, err := serve(arm, kubeconfig, edit)
	if err != nil {
		return nil, err
	}
	defer stop()
	valueFlags, err := h.values.write(arm, dir)
	if err != nil {
		return nil, err
	}

	chart, err := h.chartArgs(ctx, arm)
	if err != nil {
		return nil, err
	}

	c := client{env: environment(arm, kubeconfig, cmp.Or(h.Namespace, namespace)), log: log}
	before, absent := c.manifest(ctx, h.release())
	args := slices.Concat([]string{"upgrade", h.release()}, chart, []string{"--install", "--reset-values", "--timeout", arm.DefaultTimeout().String()}, valueFlags)
	if h.Namespace != "" && h.Namespace != namespace {
		args = append(args, "--create-namespace")
	}
	if err := step.Output(arm).Run(ctx, c.spec(args...)); err != nil {
		return nil, classify(err)
	}
	after, err := c.manifest(ctx, h.release())
	if err != nil || absent == nil && before == after {
		return nil, err
	}
	return []string{"Helm release " + h.release()}, nil
}

// environment overrides each variable that could lead helm to another cluster, or past the journal.
func environment(arm *step.Arm, kubeconfig, namespace string) []string {
	env := append(arm.Env(), "KUBECONFIG="+kubeconfig, "HELM_NAMESPACE="+namespace, "KUBECACHEDIR="+filepath.Join(filepath.Dir(kubeconfig), "cache"))
	for _, name := range []string{"APISERVER", "ASGROUPS", "ASUSER", "CAFILE", "CONTEXT", "INSECURE_SKIP_TLS_VERIFY", "TLS_SERVER_NAME", "TOKEN"} {
		env = append(env, "HELM_KUBE"+name+"=")
	}
	return env
}

// client runs helm against one arm.
type client struct {
	env []string
	log io.Writer
}

func (c client) spec(args ...string) child.Spec {
	return child.Spec{Command: append([]string{"helm"}, args...), Env: c.env, Log: c.log}
}

// manifest returns a release's objects. They are not logged, as Secrets are among them.
func (c client) manifest(ctx context.Context, release string) (string, error) {
	var text bytes.Buffer
	spec := c.spec("get", "manifest", release)
	spec.Log, spec.Stdout = nil, &text
	err := child.Run(ctx, spec)
	return text.String(), err
}

// classify gives a failure the type of the refusal that helm has printed.
func classify(err error) error {
	if exit, ok := errors.AsType[*child.ExitError](err); ok {
		if refusal := kube.ParseRefusal(exit.Output); refusal != kube.NotRefused {
			return &kube.RefusedError{Refusal: refusal, Err: err}
		}
	}
	return err
}
