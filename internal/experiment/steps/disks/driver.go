package disks

import (
	"cmp"
	"context"
	"errors"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/sim/attacher"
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
}

// runningDrivers holds the simulated driver, by its component name.
type runningDrivers map[string]*attacher.Attacher

const driverComponent = "disk-driver"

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
	drivers := step.State[runningDrivers](arm)
	if old, running := drivers[driverComponent]; running {
		old.Stop()
	}
	driver, err := attacher.Start(arm.Context(), arm.Kubernetes(), az, attacher.Options{Version: r.CloudProviderVersion, Logf: arm.Logf})
	if err != nil {
		return nil, err
	}
	drivers[driverComponent] = driver
	arm.Defer(func(context.Context) error {
		driver.Stop()
		return nil
	})
	arm.AddComponent(reports.Component{Name: r.StandIn(), Version: cmp.Or(r.CloudProviderVersion, "sound")})
	return []string{"the disk driver"}, nil
}

// StandIn names the model among the arm's components.
func (r *RunDiskDriver) StandIn() string { return driverComponent }
