package observe

import (
	"fmt"
	"time"

	"github.com/google/cel-go/common/types"
)

type settlesJudge struct {
	of            *view
	program       *expression // nil if any write counts
	within, quiet time.Duration

	begun       bool
	hadObjects  bool
	changes     int
	last        finding
	failure     error
	evaluations int
}

func (j *settlesJudge) begin(now time.Time) {
	j.begun, j.hadObjects = true, len(j.of.keys) > 0
	// A value that cannot be computed must not pass for one that stays put.
	for i := range j.of.keys {
		j.differs(now, change{j.of.at(i), j.of.at(i)})
	}
}

func (j *settlesJudge) observe(now time.Time, source *view, changes []change) {
	if source != j.of || !j.begun {
		return
	}
	for _, c := range changes {
		j.hadObjects = true
		if j.differs(now, c) {
			j.changes++
			j.last = finding{what: fmt.Sprintf("change %d, and no rest", j.changes), which: nameOf(c.latest()), change: c, at: now}
		}
	}
}

func (j *settlesJudge) differs(now time.Time, c change) bool {
	j.evaluations++
	if j.program == nil || c.after == nil {
		return true
	}
	is, err := j.program.value(map[string]any{"object": c.after, "oldObject": nil, "now": now})
	if err != nil {
		j.failure = err
		return false
	}
	if c.before == nil {
		return true
	}
	was, err := j.program.value(map[string]any{"object": c.before, "oldObject": nil, "now": now})
	return err == nil && is.Equal(was) != types.True
}

func (j *settlesJudge) standing(stepsEnded time.Time) standing {
	deadline := stepsEnded.Add(j.within)
	s := held()
	switch {
	case j.last.at.After(deadline):
		s = broken(j.last).forGood()
	case j.failure != nil:
		s = blind(j.failure.Error())
	case !j.hadObjects:
		s = blind("it never saw a " + j.of.String())
	}
	s.due, s.window = later(j.last.at, stepsEnded).Add(j.quiet), deadline.Add(j.quiet)
	return s
}

func (j *settlesJudge) tally() (int, string, int) {
	return j.evaluations, "changes of " + j.of.plural(), j.changes
}
