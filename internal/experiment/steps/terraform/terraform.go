// Package terraform holds the step that applies a Terraform module with OpenTofu.
package terraform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// Kinds returns the steps of this family.
func Kinds() step.Kinds { return step.Kinds{"terraform": &Terraform{}} }

const (
	program = "tofu"
	// The names of the components.
	openTofu       = "opentofu"
	providerPrefix = "terraform-provider-"
)

// Terraform applies a module with OpenTofu, and destroys what it made when the arm
// ends. It works on a copy, with a state of its own, whatever backend the module names.
type Terraform struct {
	// Module is the module's folder.
	Module string `json:"module"`
	// Vars gives the module's variables their values.
	Vars map[string]any `json:"vars,omitempty"`
	// State names the state. A later step with the same state applies its changes to
	// what this one made. The default is "default".
	State string `json:"state,omitempty"`
	// Timeout ends each call of OpenTofu. The default is ten minutes, or four
	// cloud-operations where that is longer.
	Timeout world.Duration `json:"timeout,omitempty"`

	// Dir is empty for a scenario of the catalog, which has no folder on disk yet.
	Dir string `json:"-"`
}

var stateName = regexp.MustCompile(`^[\w-]{0,40}$`)

// Validate checks the fields when the scenario is loaded.
func (t *Terraform) Validate() error {
	if !stateName.MatchString(t.State) {
		return yamlfile.InField("state", fmt.Errorf("%q is not a name of at most 40 letters, digits, dashes and underscores", t.State))
	}
	return nil
}

// Folder implements step.FolderReader.
func (t *Terraform) Folder() (field, path string) { return "module", t.Module }

// SetFolder implements step.FolderReader.
func (t *Terraform) SetFolder(files fs.FS, dir string) error {
	t.Dir = dir
	if len(configFiles(files)) == 0 {
		return errors.New("the folder has no .tf file")
	}
	return nil
}

// Tools implements step.ToolUser.
func (*Terraform) Tools() []step.Tool {
	return []step.Tool{{
		Program: program, Components: []string{openTofu, providerPrefix + "azurerm"}, Needs: []world.Need{world.Azure},
		Install: "install OpenTofu, as with: micromamba install -c conda-forge opentofu terraform-provider-azurerm",
	}}
}

// SetsOwnTimeout marks the step as a step.SelfTimed.
func (*Terraform) SetsOwnTimeout() {}

// Plan does not run OpenTofu, since even its plan may run a module's programs.
func (t *Terraform) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return []step.Change{{Text: "apply the Terraform module " + t.Module + ", and destroy it afterwards", ClusterWide: true}}, nil
}

// Do names the resources that the apply has changed.
func (t *Terraform) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	tofu, err := exec.LookPath(program)
	if err != nil {
		return nil, err
	}
	w, err := workspaceOf(arm, cmp.Or(t.State, "default"), tofu)
	if err != nil {
		return nil, err
	}
	dir := t.Dir
	if dir == "" {
		home, err := arm.Dir()
		if err != nil {
			return nil, err
		}
		dir = filepath.Join(home, t.Module)
	}
	config, err := w.stage(dir, t.Vars, cmp.Or(arm.Duration(t.Timeout), arm.DefaultTimeout()))
	if err != nil {
		return nil, fmt.Errorf("copy the module %s: %w", t.Module, err)
	}
	if err := config.init(ctx); err != nil {
		return nil, err
	}
	changed, err := config.plan(ctx, t.Vars)
	if err != nil {
		return nil, w.explain(err)
	}
	for _, preflight := range step.State[preflights](arm) {
		if err := preflight(ctx, config.planJSON()); err != nil {
			return nil, err
		}
	}
	if err := config.apply(ctx); err != nil {
		return nil, w.explain(err)
	}
	return changed, nil
}

// Preflight judges the file of a plan, as JSON. An error stops the apply.
type Preflight func(ctx context.Context, plan string) error

type preflights map[string]Preflight

// AddPreflight has each later apply of the arm judged first.
func AddPreflight(arm *step.Arm, name string, p Preflight) { step.State[preflights](arm)[name] = p }
