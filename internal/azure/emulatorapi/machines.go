package emulatorapi

import "fmt"

// LabelLoss makes machines boot without their pool's own labels and taints,
// while ARM goes on showing them. Empty fields match every machine.
type LabelLoss struct {
	// ID is set by the emulator.
	ID string `json:"id,omitempty"`

	Region string `json:"region,omitempty"`
	Pool   string `json:"pool,omitempty"`
	// Instances are decimal instance ids.
	Instances []int `json:"instances,omitempty"`
	// Rate is the share of matching machines that is hit; all if nil. The seed,
	// the region, the pool and the instance id decide which.
	Rate *float64 `json:"rate,omitempty"`

	// SystemLabels are AKS's own labels that are lost as well.
	SystemLabels []string `json:"systemLabels,omitempty"`
	// SurvivesReimage hits a machine at every boot, not only at its first.
	SurvivesReimage bool `json:"survivesReimage,omitempty"`

	// Nodes names the machines that were hit; it is set by the emulator.
	Nodes []string `json:"nodes"`
}

// Validate says what is wrong with l, if anything.
func (l LabelLoss) Validate() error {
	if l.Rate != nil && (*l.Rate < 0 || *l.Rate > 1) {
		return fmt.Errorf("rate %v is not between 0 and 1", *l.Rate)
	}
	return nil
}

// Instance is what the emulator knows of a scale set instance beyond what ARM
// shows. Each instance's body carries it too, as the top-level field "emulator".
type Instance struct {
	ID       string `json:"id"`
	Node     string `json:"node"`
	Pool     string `json:"pool,omitempty"`
	Reimages int    `json:"reimages"`
}
