package observe

import "time"

// alwaysJudge evaluates at every write, so a violation that lasts one is seen.
type alwaysJudge struct {
	*truth
	linger time.Duration
	reread rereader

	begun     bool
	violation *finding
	failure   error
}

func (j *alwaysJudge) begin(now time.Time) {
	j.begun = true
	// What came before the fault is not judged, not even as oldObject.
	j.truth = newTruth(j.Predicate, j.views)
	j.observe(now, nil, nil)
}

func (j *alwaysJudge) observe(now time.Time, source *view, changes []change) {
	if !j.begun {
		return
	}
	j.note(source, changes)
	j.whole = j.whole || source == nil && j.program.timed
	if !j.stale() {
		return
	}
	j.evaluate(now)
	if j.failure == nil {
		j.failure = j.err()
	}
	if j.violation == nil && j.isFalse() && j.confirmed(now, j.reread) {
		f := j.finding()
		f.at = now
		j.violation = &f
	}
}

func (j *alwaysJudge) standing(stepsEnded time.Time) standing {
	s := held()
	switch {
	case j.violation != nil:
		s = broken(*j.violation).forGood()
	case j.empty():
		s = j.emptied()
	case j.failure != nil:
		s = blind(j.failure.Error())
	}
	return s.until(stepsEnded.Add(j.linger))
}

func (j *alwaysJudge) tally() (int, string, int) {
	quantity, value := j.quantity()
	return j.evaluations, quantity, value
}
