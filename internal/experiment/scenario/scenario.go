// Package scenario loads scenario files, and binds them to the values of an arm.
package scenario

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/suggest"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// File is a scenario: an incident, its cure, and the checks that tell them apart.
type File struct {
	// APIVersion is relapse/v1.
	APIVersion string `json:"apiVersion"`
	// Kind is Scenario.
	Kind string `json:"kind"`
	// Name is letters, digits, dots, dashes and underscores, at most 100.
	Name string `json:"name"`
	// Summary says in a sentence what goes wrong.
	Summary string `json:"summary,omitempty"`
	// Incident is a link to the report.
	Incident string `json:"incident,omitempty"`
	// Labels are what --label-filter selects by.
	Labels []string `json:"labels,omitempty"`
	// Subject is the component whose behaviour makes the damage. Every output says
	// so where that is a model.
	Subject string `json:"subject,omitempty"`
	// Needs is what the target must offer. Where it does not, the scenario is skipped.
	Needs []world.Need `json:"needs,omitempty"`
	// Params gives defaults to the values that --set may change.
	Params map[string]string `json:"params,omitempty"`
	// Kubernetes is the version and the feature gates of both arms. A flag beats the version.
	Kubernetes Kubernetes `json:"kubernetes,omitzero"`
	// Components are real controllers to build, install and run before setup.
	Components []yamlfile.Node `json:"components,omitempty"`
	// Control is what sets the control arm apart. `none` says that there is no such
	// arm, as in a plain resilience test; each fault must then be seen to land.
	Control Control `json:"control,omitzero"`
	// MaxObjects is how much a checked selection may grow before the arm is
	// stopped as a runaway. The default is 500.
	MaxObjects yamlfile.Node `json:"maxObjects,omitzero"`

	// Setup builds the healthy world, in both arms.
	Setup []yamlfile.Node `json:"setup,omitempty"`
	// Guard prevents the damage, in the guarded arm.
	Guard []yamlfile.Node `json:"guard,omitempty"`
	// Fault causes the incident, in both arms. Without it the scenario is a canary.
	Fault []yamlfile.Node `json:"fault,omitempty"`
	// Remedy repairs the damage once it shows, in the guarded arm.
	Remedy []yamlfile.Node `json:"remedy,omitempty"`
	// Exercise is legitimate work after the cure, in the guarded arm.
	Exercise []yamlfile.Node `json:"exercise,omitempty"`
	// Expect is checks that must break in the control arm and hold in the guarded arm.
	Expect []yamlfile.Node `json:"expect"`
	// Keep is checks that the cure did no harm, in the guarded arm.
	Keep []yamlfile.Node `json:"keep,omitempty"`

	declared []declaration
	// workload says that checks are optional.
	workload bool
}

var (
	validName  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)
	validLabel = regexp.MustCompile(`^[^&|!,()/\s]([^&|!,()/]*[^&|!,()/\s])?$`)
	validParam = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]*$`)
)

// CheckName refuses what cannot be the name of a scenario.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q cannot name a scenario: use up to 100 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

// Validate judges all but the steps and checks, which need values.
func (f *File) Validate() error {
	switch {
	case f.APIVersion != "relapse/v1":
		return yamlfile.InField("apiVersion", fmt.Errorf("apiVersion is %q, and this release reads relapse/v1", f.APIVersion))
	case f.Kind != "Scenario":
		return yamlfile.InField("kind", fmt.Errorf("kind is %q, not Scenario", f.Kind))
	case len(f.Expect) == 0 && !f.workload:
		return yamlfile.InField("expect", errors.New(`"expect" needs at least one check, or the scenario would prove nothing`))
	}
	for _, label := range f.Labels {
		if !validLabel.MatchString(label) {
			return yamlfile.InField("labels", fmt.Errorf("label %q is empty or holds one of & | ! , ( ) /", label))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Params)) {
		if _, taken := f.placeholders()[name]; taken || name == "now" || !validParam.MatchString(name) {
			return yamlfile.InField("params", yamlfile.InField(name, fmt.Errorf("%q cannot name a param: it is built in, or not a plain word", name)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Control.Params)) {
		if declared := f.defaults(); !has(declared, name) {
			err := suggest.Unknown("param", name, slices.Collect(maps.Keys(declared)))
			return yamlfile.InField("control", yamlfile.InField("params", yamlfile.InField(name, err)))
		}
	}
	if err := f.validateMinimum(); err != nil {
		return err
	}
	return yamlfile.InField("name", CheckName(f.Name))
}

func has(m map[string]string, key string) bool {
	_, ok := m[key]
	return ok
}

// Scenario is a file that has been read and found sound.
type Scenario struct {
	File
	// Source is the path of the file, and empty for the catalog.
	Source string
	// Document is the file as it was written, with its aliases written out.
	Document yamlfile.Node

	home  folder
	kinds step.Kinds
	cure  Cure
	// files is the text of all that the scenario is made of, for its digest.
	// It is read once, so an edit during a run reaches no arm.
	files *files
}

func (l Library) load(home folder, name string) (*Scenario, error) {
	s := &Scenario{home: home, kinds: l.Kinds, files: &files{}}
	data, err := s.files.read(home, name)
	if err != nil {
		return nil, err
	}
	root, err := yamlfile.ParseOne(home.path(name), data)
	if err != nil {
		return nil, err
	}
	if kind, ok := root.Get("kind"); ok && kind.Value != "Scenario" {
		return nil, kind.Errorf("kind is %q, not Scenario", kind.Value)
	}
	if s.Document = root; l.Workloads {
		root = withExpect(root)
	}
	// Recipes bring params, so they are read before the file is judged.
	declare := func(value any) error {
		if f, ok := value.(*File); ok {
			f.workload = l.Workloads
			return f.declare(root)
		}
		return nil
	}
	if err := (yamlfile.Decoder{Complete: declare}).Decode(root, &s.File); err != nil {
		return nil, err
	}
	return s, s.checkSubject(root)
}

// Canary says that there is no fault, and so no control arm.
func (s *Scenario) Canary() bool { return len(s.Fault) == 0 }
