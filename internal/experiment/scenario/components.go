package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/relapse/relapse/internal/component"
	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/suggest"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// Component is a real controller that relapse builds, installs and runs.
type Component struct {
	// Use names a recipe to start from, such as cluster-api. Beside it, args,
	// env, files, install and objects add to the recipe's, and other fields replace.
	Use string `json:"use,omitempty"`
	component.Spec
	// Ready is a check that holds once the program is at work, after each start.
	Ready *observe.Probe `json:"ready,omitempty"`
}

// Programs is what an arm's script says of the programs in its world.
type Programs struct {
	Components []*Component
	// Upgrades is what steps will turn components into.
	Upgrades []*component.Spec
	// KubernetesUpgrades is the versions that steps will change the control plane to.
	KubernetesUpgrades []string
	// Selected and LogSelected name the programs whose status, or log, a check selects.
	Selected, LogSelected []string
	// Proxied names the programs that a step puts a fault in front of.
	Proxied []string
	// Tools is what its steps run, and the user must have installed.
	Tools []step.Tool
	// Needs is what all this asks of the target, beyond the scenario's own needs.
	Needs []world.Need
}

func controlPlane() []string {
	return []string{programs.APIServer, programs.ControllerManager, programs.Scheduler}
}

func (f *File) programNames() []string {
	names := controlPlane()
	for _, d := range f.declared {
		names = append(names, d.name)
	}
	return names
}

// Programs binds an arm to no place yet, to say what must be built for it.
func (s *Scenario) Programs(set map[string]string, guarded bool) (Programs, error) {
	script, err := s.Bind(s.ArmParams(set, guarded), nowhere(), guarded)
	return script.Programs, err
}

func (b binder) components() error {
	for _, d := range b.declared {
		c, err := b.component(d)
		if err != nil {
			return err
		}
		b.programs.Components = append(b.programs.Components, c)
		b.programs.Needs = append(b.programs.Needs, d.Needs...)
		if c.Azure != nil {
			b.programs.Needs = append(b.programs.Needs, world.AzureEmulator)
		}
		if len(c.Replaces) > 0 {
			b.programs.Needs = append(b.programs.Needs, world.ControlPlane)
		}
	}
	return nil
}

func (b binder) component(d declaration) (*Component, error) {
	c := &Component{}
	own := &expander{values: b.values, budget: b.budget}
	node := yamlfile.Node{Node: new(*d.node.Node), File: d.node.File}
	node.Content = nil
	for key, value := range d.node.Pairs() {
		e := &expander{values: b.values, budget: b.budget, atStart: slices.Contains([]string{"command", "args", "env", "files"}, key.Value)}
		value, err := value.Rewrite(e.expand)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, key.Node, value.Node)
	}
	b.inReady, b.at = true, node
	if err := (yamlfile.Decoder{Complete: func(value any) error { return b.complete(value, own) }}).Decode(node, c); err != nil {
		return nil, err
	}
	if c.Azure != nil && !slices.Contains(b.Needs, world.Azure) && !slices.Contains(b.Needs, world.AzureEmulator) {
		return nil, node.Errorf(`%s talks to Azure; add azure-emulator to "needs"`, c.Name)
	}
	c.Home = component.Home{Catalog: b.home.catalog, Dir: b.home.dir, Expand: own.expand}
	if c.Source != "" {
		c.Source = b.sourceFolder(c.Source)
	}
	b.files.noteScripts(b.home, c.Command)
	return c, node.Locate(yamlfile.InField("install", b.noteManifests(c)))
}

// sourceFolder makes a path absolute. One that is written in the file starts in
// the scenario's folder. One that --set or a recipe's param gives starts in the
// caller's, if it is there.
func (b binder) sourceFolder(source string) string {
	fromCaller := b.home.catalog != nil
	for name, value := range b.values {
		ofRecipe := slices.ContainsFunc(b.declared, func(d declaration) bool { return has(d.Params, name) })
		if _, err := os.Stat(source); value == source && (ofRecipe || err == nil && value != b.Params[name]) {
			fromCaller = true
		}
	}
	if !fromCaller {
		source = b.home.path(source)
	}
	absolute, err := filepath.Abs(source)
	if err != nil {
		return source
	}
	return absolute
}

// noteManifests reads the manifests that lie in the scenario's folder, so that
// the digest changes with them. Only a command has no other place for them.
func (b binder) noteManifests(c *Component) error {
	for _, path := range c.Install {
		tree, root := b.home.catalog, b.home.path(path)
		if tree == nil {
			tree, root = os.DirFS(filepath.Dir(root)), filepath.Base(root)
		}
		if _, err := fs.Stat(tree, root); errors.Is(err, fs.ErrNotExist) && len(c.Command) > 0 {
			return fmt.Errorf("component %s: there is no %s to install", c.Name, b.home.path(path))
		}
		// Whatever cannot be read here is reported when it is installed.
		_ = fs.WalkDir(tree, root, func(file string, _ fs.DirEntry, _ error) error {
			if below, err := filepath.Rel(root, file); err == nil && (isYAML(file) || filepath.Ext(file) == ".json") {
				_, _ = b.files.read(b.home, filepath.Join(path, below))
			}
			return nil
		})
	}
	return nil
}

// refer checks the name of a program. One of the control plane brings a need.
func (b binder) refer(name string, need world.Need) error {
	if !slices.Contains(b.programNames(), name) {
		return suggest.Unknown("component", name, b.programNames())
	}
	if slices.Contains(controlPlane(), name) {
		b.programs.Needs = append(b.programs.Needs, need)
	}
	return nil
}

// proxy handles a step's client: NAME.
func (b binder) proxy(name string) error {
	if name == programs.APIServer {
		return fmt.Errorf("%s is the server; name the program whose requests are to be hit", name)
	}
	b.programs.Proxied = append(b.programs.Proxied, name)
	return b.refer(name, world.LocalControlPlane)
}

// referBySelection handles of: {component: NAME}, {log: NAME} and {writes: NAME}.
func (b binder) referBySelection(s *observe.Selection) error {
	switch {
	case s.Writes != "":
		return yamlfile.InField("writes", b.proxy(s.Writes))
	case b.inReady:
		// An earlier process's lines say nothing of whether this one is ready.
		s.LatestProcess = true
	case !b.inCheck:
		// A step that waits on a program does not judge its exits.
	case s.Component != "":
		b.programs.Selected = append(b.programs.Selected, s.Component)
	case s.Log != "":
		b.programs.LogSelected = append(b.programs.LogSelected, s.Log)
	}
	if name := cmp.Or(s.Component, s.Log); name != "" {
		return b.refer(name, world.LocalControlPlane)
	}
	return nil
}

// upgrade works out what a step turns a component into.
func (b binder) upgrade(u *step.Upgrade) error {
	i := slices.IndexFunc(b.declared, func(d declaration) bool { return d.name == u.Name })
	if i < 0 {
		return b.upgradeControlPlane(u)
	}
	d := b.declared[i]
	param := d.paramOf("version")
	if b.values = maps.Clone(b.values); param != "" && u.Version != "" {
		b.values[param] = u.Version
	}
	c, err := b.component(d)
	if err != nil {
		return err
	}
	switch {
	case u.Source != "" && len(c.Command) > 0:
		return yamlfile.InField("source", fmt.Errorf("%s is a command, and is not built from a source", c.Name))
	case u.Source != "":
		c.Source = b.sourceFolder(u.Source)
	case c.Module != "":
		c.Source = ""
	case param == "" || !mentions(d.node.Without("version"), param):
		return yamlfile.InField("version", fmt.Errorf("the version of %s is only a label, so nothing would change; give it a module, or a version that is a param which its command or source uses too", c.Name))
	}
	c.Version = u.Version
	u.To, u.Ready = &c.Spec, c.Ready
	b.programs.Upgrades = append(b.programs.Upgrades, u.To)
	return nil
}
