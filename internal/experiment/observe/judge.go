package observe

import (
	"time"

	"github.com/relapse/relapse/reports"
)

// judge decides one check from the changes of its views and the time.
type judge interface {
	// begin marks the start of the fault.
	begin(now time.Time)
	// observe takes changes that source already shows. With none, only time has passed.
	observe(now time.Time, source *view, changes []change)
	// standing is how the check would end now, the last step having ended at
	// stepsEnded.
	standing(stepsEnded time.Time) standing
	// tally is the number of evaluations, and the quantity to plot, if any.
	tally() (evaluations int, quantity string, value int)
}

type standing struct {
	state reports.State
	finding
	// final says that nothing can mend the check any more.
	final bool
	// due is when a guarded arm may end, if nothing changes until then.
	due time.Time
	// window is when a control arm has waited long enough for damage.
	window time.Time
	// expires says that a check not held when its window ends stays so.
	expires bool
}

// finding is what a check saw: "2 Machines" and "a, b".
type finding struct {
	what, which string
	change      change
	at          time.Time
}

func held() standing            { return standing{state: reports.StateHeld} }
func broken(f finding) standing { return standing{state: reports.StateBroken, finding: f} }
func blind(why string) standing {
	return standing{state: reports.StateBlind, finding: finding{what: why}}
}

func (s standing) until(end time.Time) standing {
	s.due, s.window = end, end
	return s
}

func (s standing) forGood() standing {
	s.final = true
	return s
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
