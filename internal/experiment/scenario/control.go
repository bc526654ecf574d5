package scenario

import "github.com/relapse/relapse/internal/text/yamlfile"

// Control is the control arm's own settings.
type Control struct {
	// Params beat both the defaults and --set, as for a version known to be bad.
	Params map[string]string `json:"params,omitempty"`
	// Kubernetes beats the scenario's and any flag, as for a release known to be bad.
	Kubernetes ControlPlane `json:"kubernetes,omitzero"`
	// None says that the file has `control: none`, and so no control arm.
	None bool `json:"-"`
}

// UnmarshalNode accepts the settings, or the word none.
func (c *Control) UnmarshalNode(d yamlfile.Decoder, n yamlfile.Node) error {
	if c.None = !n.IsMapping() && n.Value == None; c.None {
		return nil
	}
	type settings Control
	return d.Decode(n, (*settings)(c))
}

// TriesUsersCureAlone says that the user has given a guard or a remedy to a
// scenario whose own cure is a param or a version. Its guarded arm then gets the
// control's settings, so that the user's cure is what is judged.
func (s *Scenario) TriesUsersCureAlone() bool {
	given := func(cure string) bool { return cure != "" && cure != None }
	return len(s.Guard)+len(s.Remedy) == 0 && (given(s.cure.Guard) || given(s.cure.Remedy))
}
