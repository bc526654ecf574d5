package observe

import (
	"fmt"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

type preservedJudge struct {
	of      *view
	program *expression
	linger  time.Duration

	// kept is the value of each object at the start of the fault, and nil where
	// its CEL failed.
	kept        map[string]ref.Val
	lost        map[string]bool
	violation   *finding
	failure     error
	evaluations int
}

func (j *preservedJudge) begin(now time.Time) {
	j.kept, j.lost = map[string]ref.Val{}, map[string]bool{}
	for i, key := range j.of.keys {
		j.kept[key] = j.valueOf(now, j.of.at(i))
	}
}

func (j *preservedJudge) valueOf(now time.Time, o object) ref.Val {
	j.evaluations++
	value, err := j.program.value(map[string]any{"object": o, "oldObject": nil, "now": now})
	if err != nil && j.failure == nil {
		j.failure = fmt.Errorf("%w, on %s %s", err, j.of.noun(), nameOf(o))
	}
	return value
}

func (j *preservedJudge) observe(now time.Time, source *view, changes []change) {
	if source != j.of {
		return
	}
	for _, c := range changes {
		key := keyOf(c.latest())
		was, watched := j.kept[key]
		if !watched {
			continue
		}
		f := finding{what: j.of.noun() + " " + nameOf(c.latest()), change: c, at: now}
		if c.after == nil || text(c.after, "metadata", "deletionTimestamp") != text(c.before, "metadata", "deletionTimestamp") {
			f.what += " gone"
		} else if is := j.valueOf(now, c.after); was != nil && is != nil && is.Equal(was) != types.True {
			f.what += " changed"
			if text(c.after, "kind") != "Secret" {
				f.which = fmt.Sprintf("from %.200s to %.200s", types.Format(was), types.Format(is))
			}
		} else {
			continue
		}
		j.lost[key] = true
		if j.violation == nil {
			j.violation = &f
		}
	}
}

func (j *preservedJudge) standing(stepsEnded time.Time) standing {
	s := held()
	switch {
	case j.violation != nil:
		s = broken(*j.violation).forGood()
	case j.failure != nil:
		s = blind(j.failure.Error())
	case len(j.kept) == 0:
		s = blind("it saw no " + j.of.String() + " before the fault")
	}
	return s.until(stepsEnded.Add(j.linger))
}

func (j *preservedJudge) tally() (int, string, int) {
	return j.evaluations, j.of.plural() + " changed or gone", len(j.lost)
}
