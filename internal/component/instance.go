package component

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/relapse/relapse/internal/cleanup/teardown"
	"github.com/relapse/relapse/internal/component/egress"
	"github.com/relapse/relapse/internal/component/pki"
	"github.com/relapse/relapse/internal/component/port"
	"github.com/relapse/relapse/internal/component/supervisor"
	"github.com/relapse/relapse/internal/kube/liveness"
	"github.com/relapse/relapse/reports"
)

// DefaultWebhookPort is where controller-runtime serves unless told otherwise.
const DefaultWebhookPort = 9443

// Instance is a component on a site.
type Instance struct {
	// Program is its process.
	Program *supervisor.Program
	// Ready, if set, returns once a new process is ready by the scenario's own check.
	Ready func(context.Context) error

	site      *Site
	spec      *Spec
	built     Program
	manifests Manifests
	// servesWebhooks says that the manifests lead the API server to the program.
	servesWebhooks bool
	usesClientGo   bool
	ca             *pki.CA
	ports          map[string]int
	// proxy is an isolated program's.
	proxy *egress.Proxy
	// ownCRDs holds the stored kind of each CRD that the component has brought.
	ownCRDs map[string]schema.GroupVersionKind
	down    teardown.Stack
}

// FixedPorts returns the ports that a component insists on. Its caller must
// hold them, with port.Await, for as long as the component runs.
func FixedPorts(s *Spec, m Manifests) map[string]int {
	fixed := map[string]int{}
	if m.HasWebhooks() && !slices.Contains(s.namedPorts(), webhookPort) {
		fixed[webhookPort] = DefaultWebhookPort
	}
	for name, number := range s.Ports {
		fixed[name] = int(number)
	}
	return fixed
}

// Add makes an instance for Start. Close it.
func (s *Site) Add(spec *Spec) (*Instance, error) {
	program, err := s.Programs.Add(spec.Name)
	if err != nil {
		return nil, err
	}
	c := &Instance{Program: program, site: s, spec: spec, ports: map[string]int{}, ownCRDs: map[string]schema.GroupVersionKind{}}
	if err := c.issueCertificate(); err != nil {
		program.Remove()
		return nil, spec.wrap(err)
	}
	return c, nil
}

// Close ends the program. What was installed stays, for the target to undo.
func (c *Instance) Close() {
	c.Program.Remove()
	_ = c.down.Run(context.Background()) // releasing a port cannot fail
}

// Report describes the component as it runs now.
func (c *Instance) Report() reports.Component {
	return reports.Component{Name: c.spec.Name, Version: c.built.Version, Real: !c.FellBack()}
}

// FellBack says that there is no program, so that a step must run the model.
func (c *Instance) FellBack() bool { return c.built.Missing != nil }

// Upgrade replaces the component in place, as a rollout would: the new
// manifests come while the old program still runs.
func (c *Instance) Upgrade(ctx context.Context, to *Spec) error {
	missing := c.built.Missing
	c.spec = to
	added, err := c.prepare(ctx)
	if err != nil {
		return err
	}
	if missing = cmp.Or(missing, c.built.Missing); missing != nil {
		return to.wrap(fmt.Errorf("an upgrade needs the real program before and after: %w", missing))
	}
	if err := c.start(ctx); err != nil {
		return to.wrap(err)
	}
	// Restarting the controller manager would be a fault of its own by now.
	c.site.awaitCollector(ctx, added)
	return ctx.Err()
}

// prepare gets the program and its ports, and installs its CRDs. It returns the new kinds.
func (c *Instance) prepare(ctx context.Context) (added []schema.GroupVersionKind, err error) {
	if c.manifests, err = c.site.Builder.Manifests(ctx, c.spec); err != nil {
		return nil, err
	}
	if c.built, err = c.site.Builder.Program(ctx, c.spec); err != nil {
		return nil, err
	}
	if err := c.choosePorts(); err != nil {
		return nil, c.spec.wrap(err)
	}
	if c.servesWebhooks = c.manifests.HasWebhooks(); c.servesWebhooks {
		if c.site.Host.Address == "" {
			return nil, c.spec.wrap(errors.New("it has webhooks, and this cluster's API server cannot call this machine"))
		}
		c.manifests.redirect("https://"+c.address(c.site.Host.Address, webhookPort), c.ca.CertPEM)
	}
	added, err = c.installCRDs(ctx)
	return added, c.spec.wrap(err)
}

// choosePorts keeps those of an earlier version.
func (c *Instance) choosePorts() error {
	maps.Copy(c.ports, FixedPorts(c.spec, c.manifests))
	for _, name := range c.spec.namedPorts() {
		if c.ports[name] == 0 {
			reserved, err := port.Reserve()
			if err != nil {
				return err
			}
			c.down.Do(reserved.Release)
			c.ports[name] = reserved.Number
		}
	}
	return nil
}

func (c *Instance) address(host, port string) string {
	return net.JoinHostPort(host, strconv.Itoa(c.ports[port]))
}

// certDir is controller-runtime's default, given that TMPDIR is the program's
// own folder. So a program that has no flag for it finds its certificate too.
func (c *Instance) certDir() string {
	return filepath.Join(c.Program.Dir, "k8s-webhook-server", "serving-certs")
}

func (c *Instance) issueCertificate() (err error) {
	if c.ca, err = pki.NewCA(c.spec.Name); err != nil {
		return err
	}
	serving, err := c.ca.Server(c.bindHost(), cmp.Or(c.site.Host.Address, loopback))
	if err != nil {
		return err
	}
	return errors.Join(
		os.MkdirAll(c.certDir(), 0o700),
		serving.Write(filepath.Join(c.certDir(), "tls")),
		os.WriteFile(filepath.Join(c.certDir(), "ca.crt"), c.ca.CertPEM, 0o600),
	)
}

// SharedDir is a folder that all the arm's programs share, as a pod's containers do a volume.
func (c *Instance) SharedDir() string { return filepath.Dir(c.Program.Dir) }

const loopback = "127.0.0.1"

func (c *Instance) bindHost() string { return cmp.Or(c.site.Host.Bind, loopback) }

// start installs the rest of the manifests, and returns once a new process is
// at work and the API server calls its webhooks.
func (c *Instance) start(ctx context.Context) error {
	if c.FellBack() {
		return nil
	}
	for _, object := range c.manifests.LeftOut {
		c.site.Note(fmt.Sprintf("%s runs on this machine, so %s %s is not installed", c.spec.Name, object.GetKind(), object.GetName()))
	}
	if err := c.applyAll(ctx, c.manifests.Others); err != nil {
		return err
	}
	c.Program.Stop()
	if err := c.configure(ctx); err != nil {
		return err
	}
	if len(c.manifests.Webhooks) == 0 {
		return c.Program.Start(ctx)
	}
	before, err := liveness.Take(ctx, c.site.Kube)
	if err != nil {
		return err
	}
	if err := c.applyAll(ctx, c.manifests.Webhooks); err != nil {
		return err
	}
	if err := c.Program.Start(ctx); err != nil {
		return err
	}
	return liveness.Await(ctx, c.site.Kube, before, c.site.Timeout)
}

// configure writes the program's files, and says how it is launched.
func (c *Instance) configure(ctx context.Context) error {
	config, err := c.kubeconfig(ctx)
	if err != nil {
		return err
	}
	kubeconfig, err := c.Program.WriteKubeconfig(config)
	if err != nil {
		return err
	}
	fill := c.filler(kubeconfig)
	for name, text := range c.spec.Files {
		file := filepath.Join(c.Program.Dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(fill(text)), 0o600)); err != nil {
			return err
		}
	}
	env, err := c.baseEnv()
	if err != nil {
		return err
	}
	launch := supervisor.Launch{Dir: c.Program.Dir, AtWork: c.atWork, OnlyEnv: c.spec.isolated(), Env: append(env,
		"KUBECONFIG="+kubeconfig,
		"TMPDIR="+c.Program.Dir,
		// When relapse runs in a pod, these would lead the program to that pod's cluster.
		"KUBERNETES_SERVICE_HOST=", "KUBERNETES_SERVICE_PORT=",
	)}
	for name, value := range c.spec.Env {
		launch.Env = append(launch.Env, name+"="+fill(value))
	}
	if c.built.Path != "" {
		launch.Command = []string{c.built.Path}
	} else if launch.Dir, err = c.site.Builder.home(ctx, c.spec); err != nil {
		return err
	}
	for _, word := range slices.Concat(c.spec.Command, c.spec.Args) {
		launch.Command = append(launch.Command, fill(word))
	}
	c.usesClientGo = linksClientGo(launch)
	c.Program.Configure(launch)
	return nil
}

// baseEnv is the part of the program's environment that says what it can reach.
func (c *Instance) baseEnv() ([]string, error) {
	if !c.spec.isolated() {
		return slices.Clone(c.site.Env), nil
	}
	env, err := c.isolatedEnv()
	if err != nil || c.spec.Azure == nil {
		return env, err
	}
	azure, err := c.writeAzureSettings()
	return append(env, azure...), err
}

// filler returns what replaces the placeholders in a text.
func (c *Instance) filler(kubeconfig string) func(string) string {
	values := map[string]string{
		"dir": c.Program.Dir, "sharedDir": c.SharedDir(), "certDir": c.certDir(),
		"azureConfig": c.azureConfigFile(), "kubeconfig": kubeconfig, "host": c.bindHost(),
	}
	for name, number := range c.ports {
		values["ports."+name] = strconv.Itoa(number)
	}
	return func(text string) string {
		return placeholder.ReplaceAllStringFunc(text, func(match string) string { return values[strings.Trim(match, "\x00")] })
	}
}
