package terraform

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/relapse/relapse/internal/component/child"
	"github.com/relapse/relapse/internal/text/atomicfile"
	"github.com/relapse/relapse/internal/text/suggest"
	"github.com/relapse/relapse/reports"
)

const destroyScript = "destroy.sh"

// config is one step's copy of a module.
type config struct {
	*workspace
	// root holds the copy, its variables, its providers and its plan.
	root, module string
	timeout      time.Duration
}

func (c *config) varFile() string  { return filepath.Join(c.root, "step.tfvars.json") }
func (c *config) planFile() string { return filepath.Join(c.root, "plan") }
func (c *config) planJSON() string { return filepath.Join(c.root, "plan.json") }

func (c *config) call(ctx context.Context, spec child.Spec, args ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, fmt.Errorf("timed out after %s", c.timeout))
	defer cancel()
	spec.Command, spec.Env, spec.Log = append([]string{"sh", c.launcher()}, args...), c.arm.Env(), c.log
	if err := child.Run(ctx, spec); err != nil {
		return fmt.Errorf("%s %s: %w", program, args[0], err)
	}
	return nil
}

func (c *config) run(ctx context.Context, args ...string) error {
	return c.call(ctx, child.Spec{}, args...)
}

func (c *config) read(ctx context.Context, into any, args ...string) ([]byte, error) {
	var out bytes.Buffer
	if err := c.call(ctx, child.Spec{Stdout: &out}, args...); err != nil {
		return nil, err
	}
	return out.Bytes(), json.Unmarshal(out.Bytes(), into)
}

// init installs the providers, and lists them among the arm's components.
func (c *config) init(ctx context.Context) error {
	if err := c.run(ctx, "init", "-no-color"); err != nil {
		return err
	}
	var versions tfjson.VersionOutput
	if _, err := c.read(ctx, &versions, "version", "-json"); err != nil {
		return err
	}
	c.arm.AddComponent(reports.Component{Name: openTofu, Version: "v" + versions.Version, Real: true})
	for _, source := range slices.Sorted(maps.Keys(versions.ProviderSelections)) {
		c.arm.AddComponent(reports.Component{Name: providerPrefix + path.Base(source), Version: "v" + versions.ProviderSelections[source], Real: true})
	}
	return nil
}

// plan returns the addresses of the resources that the apply will change.
func (c *config) plan(ctx context.Context, vars map[string]any) ([]string, error) {
	if err := c.run(ctx, "plan", "-no-color", "-var-file="+c.varFile(), "-out="+c.planFile()); err != nil {
		return nil, err
	}
	var plan tfjson.Plan
	text, err := c.read(ctx, &plan, "show", "-json", c.planFile())
	if err != nil {
		return nil, err
	}
	changed, err := review(&plan, vars)
	if err := cmp.Or(err, checkSubscription(&plan, c.azure.Subscription)); err != nil {
		return nil, err
	}
	return changed, os.WriteFile(c.planJSON(), text, 0o600)
}

// review refuses a plan that a destroy would not take back, or that ignores one of the step's variables.
func review(plan *tfjson.Plan, vars map[string]any) (changed []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if plan.Variables[name] == nil || plan.Config.RootModule.Variables[name] == nil {
			return nil, fmt.Errorf("vars: %w", suggest.Unknown("variable", name, slices.Collect(maps.Keys(plan.Config.RootModule.Variables))))
		}
	}
	for _, resource := range plan.ResourceChanges {
		actions := resource.Change.Actions
		switch {
		case resource.Change.Importing != nil:
			return nil, fmt.Errorf("the module imports %s, which the destroy at the end would then delete; read it with a data block instead", resource.Address)
		case actions.Forget():
			return nil, fmt.Errorf("the module takes %s out of the state, so the destroy at the end would leave it behind", resource.Address)
		case !actions.NoOp() && !actions.Read():
			changed = append(changed, resource.Address)
		}
	}
	return changed, nil
}

// checkSubscription refuses a provider block that may lead elsewhere, since it overrides ARM_SUBSCRIPTION_ID.
func checkSubscription(plan *tfjson.Plan, subscription string) error {
	for _, name := range slices.Sorted(maps.Keys(plan.Config.ProviderConfigs)) {
		provider := plan.Config.ProviderConfigs[name]
		given := provider.Expressions["subscription_id"]
		if given == nil || given.ExpressionData == nil {
			continue
		}
		value := given.ConstantValue
		if len(given.References) == 1 && provider.ModuleAddress == "" {
			if variable := plan.Variables[strings.TrimPrefix(given.References[0], "var.")]; variable != nil {
				value = variable.Value
			}
		}
		if text, _ := value.(string); value != nil && !strings.EqualFold(text, subscription) {
			return fmt.Errorf("provider %s sets a subscription_id that may not be the run's, %s; take it out, or give it that value", name, subscription)
		}
	}
	return nil
}

// apply first makes this copy the one to destroy with, now that it is known to plan.
func (c *config) apply(ctx context.Context) error {
	// The saved plan has its own copy of the module, as it was written.
	if err := allowDestroy(c.root); err != nil {
		return err
	}
	destroy := shellescape.QuoteCommand([]string{"sh", c.launcher(), "destroy", "-no-color", "-auto-approve", "-var-file=" + c.varFile()})
	if err := atomicfile.Write(filepath.Join(c.dir, destroyScript), []byte("exec "+destroy+"\n"), 0o600); err != nil {
		return err
	}
	if !c.outlivesRun {
		return c.run(ctx, "apply", "-no-color", c.planFile())
	}
	// A resource whose creation is cut short is in no state, and the destroy would miss it.
	defer context.AfterFunc(ctx, func() { c.arm.Logf("waiting for terraform apply to end, so that all it makes can be destroyed") })()
	if err := c.run(context.WithoutCancel(ctx), "apply", "-no-color", c.planFile()); err != nil {
		return err
	}
	return context.Cause(ctx)
}
