package shared

import (
	"fmt"
	"time"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/target/world"
)

// Traits are those of a cluster where damage is real. Behind the emulator,
// machines boot in seconds.
func Traits(az *azure.Client) world.Traits {
	intervals := world.Intervals{
		world.Reconcile:      15 * time.Second,
		world.PodReady:       3 * time.Minute,
		world.NodeReady:      10 * time.Minute,
		world.CloudOperation: 30 * time.Minute,
	}
	if az != nil && az.Simulated {
		intervals = world.Intervals{
			world.Reconcile:      5 * time.Second,
			world.PodReady:       15 * time.Second,
			world.NodeReady:      20 * time.Second,
			world.CloudOperation: 30 * time.Second,
		}
	}
	return world.Traits{Shared: true, UserOwned: true, Intervals: intervals}
}

// Lacks says why no shared cluster can meet a need, or "" if some can.
func Lacks(target string, need world.Need) string {
	why, lacking := map[world.Need]string{
		world.LocalControlPlane: "relapse does not run the control plane of the %s target, so it cannot watch or replace its programs",
		world.SimulatedKubelets: "the %s target has no simulated kubelets and agents",
		world.AzureEmulator:     "the %s target cannot make Azure itself misbehave",
		world.HostWebhooks:      "the API server of the %s target cannot call a webhook on this machine",
		world.ControlPlane:      "the control plane of the %s target cannot be stopped",
		world.DisposableNodes:   "the kubelets of the %s target cannot be stopped",
	}[need]
	if !lacking {
		return ""
	}
	return fmt.Sprintf(why, target) + "; use --target local"
}
