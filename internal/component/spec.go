// Package component runs a real, unmodified controller against a cluster. It
// builds the program, installs its manifests, gives it an identity, ports and a
// certificate, and runs it on this machine.
package component

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/module"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// Spec is a real controller: where its program comes from, what it needs in the
// cluster, and how it is run.
type Spec struct {
	// Name is how steps, checks and reports refer to the component.
	Name string `json:"name,omitempty"`
	// Module is a Go module that holds the program. It needs a version.
	Module string `json:"module,omitempty"`
	// Version is the module's version. With source or command it is only a label.
	Version string `json:"version,omitempty"`
	// Source is a checkout to build. Unless it is empty, it beats module.
	Source string `json:"source,omitempty"`
	// Package is the folder of the main package. The default is the top.
	Package string `json:"package,omitempty"`
	// Roots are for a project that has moved within its repository. The first
	// of these folders that holds the package is where package and install start.
	Roots []string `json:"roots,omitempty"`
	// Builds says how to build those versions of the module that are not built as
	// they were published.
	Builds map[string]programs.Build `json:"builds,omitempty"`
	// Fallback names a model, such as disk-driver, that a step runs in the program's
	// place if its version cannot be downloaded, or is missing from builds. The result says so.
	Fallback string `json:"fallback,omitempty"`
	// Command is a program that needs no build. It runs in the scenario's folder.
	Command []string `json:"command,omitempty"`
	// Args are the program's arguments.
	Args []string `json:"args,omitempty"`
	// Env is added to the program's environment.
	Env map[string]string `json:"env,omitempty"`
	// Isolated starts the program with a cleared environment, behind a proxy that
	// refuses every host but loopback and the API server. A refused request is an error of the arm.
	Isolated bool `json:"isolated,omitempty"`
	// Azure has relapse write the settings that lead a program built on Azure's cloud
	// provider to the arm's emulator. It implies isolated.
	Azure *AzureSpec `json:"azure,omitempty"`
	// Replaces names controllers of kube-controller-manager, such as attachdetach, that
	// are switched off because the program does their work.
	Replaces []string `json:"replaces,omitempty"`
	// Files maps names to texts, which are written to ${{ dir }} before the start.
	Files map[string]string `json:"files,omitempty"`
	// Ports fixes the numbers of ports that the program cannot be told, as in
	// {webhook: 9443}. Arms then take turns.
	Ports map[string]uint16 `json:"ports,omitempty"`
	// Install lists files, folders and kustomizations: in the module or the
	// checkout, or else in the scenario's folder.
	Install []string `json:"install,omitempty"`
	// Objects are further manifests, written in place.
	Objects []yamlfile.Node `json:"objects,omitempty"`
	// ServiceAccount is who the program is, as NAMESPACE/NAME, or NAME in the
	// arm's namespace. Without it, the program is an administrator.
	ServiceAccount string `json:"serviceAccount,omitempty"`

	// Home is the scenario's folder.
	Home Home `json:"-"`
}

// Home is the folder of the scenario that declares a component.
type Home struct {
	// Dir is the folder: in Catalog if that is set, and else on disk.
	Dir     string
	Catalog fs.FS
	// Expand fills the scenario's params into a text of one of its manifests.
	Expand func(text string) (string, error)
}

// Validate judges all that can be judged without the program's source.
func (s *Spec) Validate() error {
	switch built := s.Module != "" || s.Source != ""; {
	case len(s.Command) == 0 && !built:
		return errors.New(`a component needs "module", "source" or "command"`)
	case len(s.Command) > 0 && (built || s.Package != "" || len(s.Roots) > 0):
		return yamlfile.InField("command", errors.New(`a command is not built, so it takes no "module", "source", "package" or "roots"`))
	case s.fromModule() && s.Version == "" && s.Fallback == "":
		return yamlfile.InField("module", fmt.Errorf(`module %s needs a "version"`, s.Module))
	case !filepath.IsLocal(s.main().Package):
		return yamlfile.InField("package", fmt.Errorf("package %q is not a folder inside the module, such as cmd/manager", s.Package))
	}
	if err := module.CheckPath(s.Module); s.Module != "" && err != nil {
		return yamlfile.InField("module", err)
	}
	for name := range s.Files {
		if !filepath.IsLocal(name) {
			return yamlfile.InField("files", fmt.Errorf("%q is not a name inside the component's folder", name))
		}
	}
	for name, number := range s.Ports {
		if number == 0 {
			return yamlfile.InField("ports", fmt.Errorf("port %s is 0; leave it out, and relapse chooses one for ${{ ports.%[1]s }}", name))
		}
	}
	for _, name := range s.Replaces {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return yamlfile.InField("replaces", fmt.Errorf("%q is not the name of a controller, such as attachdetach", name))
		}
	}
	if err := s.validateEnv(); err != nil {
		return yamlfile.InField("env", err)
	}
	namespace, name := s.account("default")
	if s.ServiceAccount != "" && len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return yamlfile.InField("serviceAccount", fmt.Errorf("%q is not a service account; write NAMESPACE/NAME", s.ServiceAccount))
	}
	return nil
}

func (s *Spec) fromModule() bool { return s.Module != "" && s.Source == "" }

// main also takes a package as its whole import path.
func (s *Spec) main() programs.Main {
	folder := s.Package
	if s.Module != "" {
		folder = strings.TrimPrefix(folder+"/", s.Module+"/")
		folder = strings.TrimSuffix(folder, "/")
	}
	return programs.Main{Package: path.Clean(folder), Roots: s.Roots}
}

func (s *Spec) account(armNamespace string) (namespace, name string) {
	if namespace, name, both := strings.Cut(s.ServiceAccount, "/"); both {
		return namespace, name
	}
	return armNamespace, s.ServiceAccount
}

// wrap names the component in an error.
func (s *Spec) wrap(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("component %s: %w", s.Name, err)
}

// The ports that relapse itself calls. A component may name any others.
const (
	webhookPort = "webhook"
	healthPort  = "health"
	metricsPort = "metrics"
)

// Some values are known only once a component starts. Until then a spec holds
// their names between NULs, which no argument or variable can contain.
var (
	startValue  = regexp.MustCompile(`^(dir|sharedDir|azureConfig|certDir|kubeconfig|host|ports\.[A-Za-z0-9_-]+)$`)
	placeholder = regexp.MustCompile("\x00([^\x00]*)\x00")
)

// Placeholder returns what stands in a Spec's command, args, env and files for
// a value that is chosen at the start: dir, sharedDir, azureConfig, certDir,
// kubeconfig, host or ports.NAME.
func Placeholder(name string) (text string, ok bool) {
	return "\x00" + name + "\x00", startValue.MatchString(name)
}

// namedPorts lists the ports that the program is told.
func (s *Spec) namedPorts() (names []string) {
	texts := slices.Concat(s.Command, s.Args, slices.Collect(maps.Values(s.Env)), slices.Collect(maps.Values(s.Files)))
	for _, match := range placeholder.FindAllStringSubmatch(strings.Join(texts, " "), -1) {
		if name, ok := strings.CutPrefix(match[1], "ports."); ok {
			names = append(names, name)
		}
	}
	return names
}
