package disks

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/sim/attacher"
	"github.com/relapse/relapse/reports"
)

// RunCSIAttacher stands in for external-attacher beside the real Azure Disk CSI driver,
// which is the component that it names. It turns VolumeAttachments into calls on
// ${{ sharedDir }}/csi.sock, and gives each node the CSINode that
// the driver's pod there would. Its Events have the reasons AttachFailed and DetachFailed.
type RunCSIAttacher struct{ step.Program }

// Do starts the attacher, which ends with the arm.
func (r *RunCSIAttacher) Do(_ context.Context, arm *step.Arm) ([]string, error) {
	driver, err := findComponent(arm, r.Name)
	if err != nil {
		return nil, err
	}
	socket := filepath.Join(driver.SharedDir(), "csi.sock")
	if _, err := os.Stat(socket); err != nil {
		return nil, fmt.Errorf("%s does not listen on ${{ sharedDir }}/csi.sock: %w", r.Name, err)
	}
	return []string{"the CSI attacher"}, runModel(arm, reports.Component{Name: r.StandIn(), Version: "simulated"}, func() (*attacher.Attacher, error) {
		return attacher.StartSidecar(arm.Context(), arm.Kubernetes(), socket)
	})
}

// StandIn names the model among the arm's components.
func (r *RunCSIAttacher) StandIn() string { return "csi-attacher" }
