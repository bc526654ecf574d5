package engine

import (
	"fmt"
	"slices"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/reports"
)

// armResult is all that a verdict needs to know of an arm.
type armResult struct {
	checks []reports.Check
	// unhealthy is the expect checks that were broken before the fault.
	unhealthy []reports.Check
	// missed says how the fault failed to land.
	missed string
	// harm says how legitimate work was refused.
	harm string
	// unexercised names a step of the exercise that selected nothing.
	unexercised string
	// err is a failure of the target, a step or the clean-up.
	err error
}

func (t *armResult) first(is func(reports.State) bool) (reports.Check, bool) {
	if i := slices.IndexFunc(t.checks, func(c reports.Check) bool { return is(c.State) }); i >= 0 {
		return t.checks[i], true
	}
	return reports.Check{}, false
}

// judge gives the verdict. control is nil where there was no control arm. The
// order of the cases is the order of rank, and held is only what is left over.
func judge(control, guarded *armResult) (reports.Verdict, string) {
	var failure string
	if guarded.err != nil {
		failure = "guarded arm: " + guarded.err.Error()
	} else if control != nil && control.err != nil {
		failure = "control arm: " + control.err.Error()
	}
	// A quota or throttling error can break checks by itself, so report an error and not a regression.
	if why := guarded.regression(); why != "" && !azure.IsCapacityError(guarded.err) {
		if failure != "" {
			why += "; also, " + failure
		}
		return reports.Regressed, why
	}
	if failure != "" {
		return reports.Error, failure
	}
	if control != nil {
		if why := control.doubt(reports.Control, reports.StateBroken); why != "" {
			return reports.Inconclusive, why
		}
	}
	if why := guarded.doubt(reports.Guarded, reports.StateHeld); why != "" {
		return reports.Inconclusive, why
	}
	return reports.Held, ""
}

// failedArm names the arm that a verdict's reason is about.
func failedArm(verdict reports.Verdict, control, guarded *armResult) string {
	switch {
	case verdict == reports.Held:
		return ""
	case verdict != reports.Regressed && guarded.err == nil && control != nil && control.failed(reports.Control):
		return reports.Control
	}
	return reports.Guarded
}

func (t *armResult) regression() string {
	if len(t.unhealthy) > 0 {
		return ""
	}
	if c, ok := t.first(func(s reports.State) bool { return s == reports.StateBroken }); ok {
		return fmt.Sprintf("%q broke: %s", c.Name, c.Saw)
	}
	return t.harm
}

// doubt says why the arm proves nothing, given the state that its checks should end in.
func (t *armResult) doubt(arm string, want reports.State) string {
	c, other := t.first(func(s reports.State) bool { return s != want })
	switch {
	case len(t.unhealthy) > 0:
		return fmt.Sprintf("the baseline of the %s arm was not healthy: %q saw %s", arm, t.unhealthy[0].Name, t.unhealthy[0].Saw)
	case t.missed != "":
		return fmt.Sprintf("the fault did not land in the %s arm: %s", arm, t.missed)
	case t.unexercised != "":
		return "the exercise proves nothing: " + t.unexercised
	case len(t.checks) == 0:
		return fmt.Sprintf("the %s arm checked nothing", arm)
	case other && c.State == reports.StateHeld:
		return fmt.Sprintf("%q did not break in the control arm, so nothing shows that it can see the damage", c.Name)
	case other:
		return fmt.Sprintf("%q was blind in the %s arm: %s", c.Name, arm, c.Saw)
	}
	return ""
}

// failed says that the arm did not go as it should.
func (t *armResult) failed(arm string) bool {
	want := reports.StateHeld
	if arm == reports.Control {
		want = reports.StateBroken
	}
	return t.err != nil || t.harm != "" || t.doubt(arm, want) != ""
}
