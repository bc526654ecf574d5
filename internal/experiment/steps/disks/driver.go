package disks

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/relapse/relapse/internal/component"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/sim/attacher"
	"github.com/relapse/relapse/internal/text/suggest"
	"github.com/relapse/relapse/internal/text/yamlfile"
	"github.com/relapse/relapse/reports"
)

// RunDiskDriver starts a simulated Azure disk driver, or restarts it with an
// empty cache. It provisions claims of the class managed-csi, copying their
// labels to the volumes, and serves VolumeAttachments through the Azure SDK.
// Its Events have the reasons AttachQueued, DetachQueued, AttachFailed,
// DetachFailed, ProvisioningFailed and VolumeFailedDelete. It needs
// azure-emulator and simulated-kubelets.
type RunDiskDriver struct {
	// CloudProviderVersion is the Kubernetes release whose handling of its instance
	// cache is modelled. In 1.13.12, 1.14.8 to 1.14.9, 1.15.5 to 1.15.6 and 1.16.2 to
	// 1.16.3, overlapping operations on a node write a stale list of disks. Any other
	// release, or none, does not have this bug.
	CloudProviderVersion string `json:"cloudProviderVersion,omitempty"`
	// Beside names a component that runs the real in-tree provider. The step then only
	// provisions, and makes azureDisk volumes for that provider to attach. If the
	// component's version cannot be had, the whole model runs, and writes to its log.
	Beside string `json:"beside,omitempty"`
}

// runningDrivers holds the models that run, by their component names.
type runningDrivers map[string]*attacher.Attacher

const (
	driverComponent      = "disk-driver"
	provisionerComponent = "disk-provisioner"
)

// Validate checks the fields when the scenario is loaded.
func (r *RunDiskDriver) Validate() error {
	return yamlfile.InField("cloudProviderVersion", attacher.CheckVersion(r.CloudProviderVersion))
}

// Do starts the driver, which ends with the arm.
func (r *RunDiskDriver) Do(_ context.Context, arm *step.Arm) ([]string, error) {
	az, err := step.AzureClient(arm)
	if err != nil {
		return nil, err
	}
	if !az.Simulated {
		return nil, errors.New("on Azure the simulated disk driver would conflict with the real one; add azure-emulator to the scenario's needs")
	}
	options := attacher.Options{Version: r.CloudProviderVersion, Logf: arm.Logf}
	model := reports.Component{Name: driverComponent, Version: cmp.Or(r.CloudProviderVersion, "sound")}
	if r.Beside != "" {
		provider, err := findComponent(arm, r.Beside)
		if err != nil {
			return nil, err
		}
		if options.Log = provider.Program.Log; !provider.FellBack() {
			options.InTree, model = true, reports.Component{Name: provisionerComponent, Version: "simulated"}
		}
	}
	return []string{"the disk driver"}, runModel(arm, model, func() (*attacher.Attacher, error) {
		return attacher.Start(arm.Context(), arm.Kubernetes(), az, options)
	})
}

func findComponent(arm *step.Arm, name string) (*component.Instance, error) {
	instances := step.State[component.Instances](arm)
	if instances[name] == nil {
		return nil, suggest.Unknown("component", name, slices.Collect(maps.Keys(instances)))
	}
	return instances[name], nil
}

// runModel starts a model in place of any of the same name. It ends with the arm.
func runModel(arm *step.Arm, model reports.Component, start func() (*attacher.Attacher, error)) error {
	drivers := step.State[runningDrivers](arm)
	if old, running := drivers[model.Name]; running {
		old.Stop()
	}
	driver, err := start()
	if err != nil {
		return err
	}
	drivers[model.Name] = driver
	arm.Defer(func(context.Context) error {
		driver.Stop()
		return nil
	})
	arm.AddComponent(model)
	return nil
}

// StandIn names the model among the arm's components.
func (r *RunDiskDriver) StandIn() string { return driverComponent }
