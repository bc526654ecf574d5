package world

// Kubernetes is what an arm asks of its cluster's control plane.
type Kubernetes struct {
	// Version is a release, such as 1.32.3. Where it is empty, the target's settings choose.
	Version      string
	FeatureGates map[string]bool
	// Upgrades is the versions that steps will change the control plane to.
	Upgrades []string
}

// WholeControlPlane names all of the control plane's programs in an upgrade.
const WholeControlPlane = "control-plane"
