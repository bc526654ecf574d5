package scenario

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// Kubernetes is the control plane that a scenario runs on.
type Kubernetes struct {
	// MinVersion is the oldest version that the scenario works on. Below it, the result is skipped.
	MinVersion string `json:"minVersion,omitempty"`
	ControlPlane
}

// ControlPlane is an arm's own Kubernetes. Its values may use params.
type ControlPlane struct {
	// Version is a release, such as 1.34.3.
	Version string `json:"version,omitempty"`
	// FeatureGates turns gates on with true, and off with false.
	FeatureGates map[string]yamlfile.Node `json:"featureGates,omitempty"`
}

var (
	validMinimum = regexp.MustCompile(`^v?1\.\d{1,4}(\.\d{1,4})?$`)
	validGate    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)
)

// Validate judges the minimum, and the rest as for the control.
func (k *Kubernetes) Validate() error {
	if k.MinVersion != "" && !validMinimum.MatchString(k.MinVersion) {
		return yamlfile.InField("minVersion", fmt.Errorf("minVersion is %q; write a version such as 1.30.0", k.MinVersion))
	}
	return k.ControlPlane.Validate()
}

// Validate judges what needs no params.
func (c *ControlPlane) Validate() error {
	for _, name := range slices.Sorted(maps.Keys(c.FeatureGates)) {
		if !validGate.MatchString(name) {
			return yamlfile.InField("featureGates", yamlfile.InField(name, fmt.Errorf("%q cannot name a feature gate", name)))
		}
	}
	if c.Version == "" || strings.Contains(c.Version, "${{") {
		return nil
	}
	_, err := programs.KubernetesVersion(c.Version)
	return yamlfile.InField("version", err)
}

// IsEmpty says that nothing is asked for.
func (c *ControlPlane) IsEmpty() bool { return c.Version == "" && len(c.FeatureGates) == 0 }

// TooOld says why a version is below the minimum, or "" if it is not, or is not known.
func (k *Kubernetes) TooOld(given string) string {
	least, unset := version.ParseGeneric(k.MinVersion)
	got, unknown := version.ParseGeneric(given)
	if unset != nil || unknown != nil || got.AtLeast(least) {
		return ""
	}
	return fmt.Sprintf("needs Kubernetes %s or later, and this is %s", k.MinVersion, strings.TrimPrefix(given, "v"))
}

// validateMinimum refuses a scenario that would always be skipped.
func (f *File) validateMinimum() error {
	if why := f.Kubernetes.TooOld(f.Kubernetes.Version); why != "" {
		return yamlfile.InField("kubernetes", yamlfile.InField("version", errors.New("the scenario "+why)))
	}
	if why := f.Kubernetes.TooOld(f.Control.Kubernetes.Version); why != "" {
		return yamlfile.InField("control", yamlfile.InField("kubernetes", errors.New("the scenario "+why)))
	}
	return nil
}

// ArmKubernetes returns the Kubernetes that the scenario gives an arm. chosen says
// that a flag has named the candidate; an empty version leaves the choice to that
// flag, or to the default.
func (s *Scenario) ArmKubernetes(set map[string]string, guarded, chosen bool) (world.Kubernetes, error) {
	b := binder{Scenario: s, from: s.home, values: s.ArmParams(set, guarded), budget: new(maxExpansion)}
	own, control := s.Kubernetes.ControlPlane, s.Control.Kubernetes
	if chosen {
		own.Version = ""
	}
	switch {
	case !guarded || s.cure.Guard == None:
	case !s.TriesUsersCureAlone():
		control = ControlPlane{}
	case chosen:
		control.Version = ""
	}
	var k world.Kubernetes
	err := errors.Join(b.overlay(&k, own), b.overlay(&k, control))
	return k, err
}

func (b binder) overlay(k *world.Kubernetes, c ControlPlane) error {
	if c.Version != "" {
		text, err := (&expander{values: b.values, budget: b.budget}).expand(c.Version)
		if err == nil {
			text, err = programs.KubernetesVersion(text)
		}
		if err != nil {
			return fmt.Errorf("%s: kubernetes.version: %w", b.Name, err)
		}
		k.Version = text[1:]
	}
	for name, node := range c.FeatureGates {
		var on bool
		if node.IsNull() {
			return fmt.Errorf("%s: the feature gate %s has no value; write true or false", b.Name, name)
		} else if _, err := b.decode(node, &on); err != nil {
			return err
		}
		if k.FeatureGates == nil {
			k.FeatureGates = map[string]bool{}
		}
		k.FeatureGates[name] = on
	}
	return nil
}

// upgradeControlPlane notes the version, so that it is fetched before the arm starts.
func (b binder) upgradeControlPlane(u *step.Upgrade) error {
	name := u.Name
	if name == world.WholeControlPlane {
		name = programs.APIServer
	}
	if err := b.refer(name, world.LocalControlPlane); err != nil {
		return err
	}
	if u.Source != "" {
		return yamlfile.InField("source", errors.New("the control plane changes to a version, and is not built from a source"))
	}
	tag, err := programs.KubernetesVersion(u.Version)
	if err != nil {
		return yamlfile.InField("version", err)
	}
	b.programs.KubernetesUpgrades = append(b.programs.KubernetesUpgrades, tag[1:])
	return nil
}
