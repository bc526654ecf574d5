package observe

import "time"

// eventuallyJudge cares only for the present state.
type eventuallyJudge struct {
	*truth
	within, linger time.Duration

	// since is when the predicate last came true, and zero while it is not.
	since time.Time
	// rested is when a costly expression may next be evaluated. Writes in
	// between are judged together, which keeps a large selection affordable.
	rested time.Time
}

func (j *eventuallyJudge) begin(now time.Time) { j.observe(now, nil, nil) }

func (j *eventuallyJudge) observe(now time.Time, source *view, changes []change) {
	j.note(source, changes)
	j.whole = j.whole || source == nil && j.program.timed
	if now.Before(j.rested) {
		return
	}
	j.catchUp(now)
}

// catchUp evaluates whatever has been put off.
func (j *eventuallyJudge) catchUp(now time.Time) {
	if !j.stale() {
		return
	}
	started := time.Now()
	j.evaluate(now)
	if cost := time.Since(started); cost > time.Millisecond {
		j.rested = now.Add(min(10*cost, time.Second))
	}
	if j.isFalse() || j.empty() || j.err() != nil {
		j.since = time.Time{}
	} else if j.since.IsZero() {
		j.since = now
	}
}

func (j *eventuallyJudge) standing(stepsEnded time.Time) standing {
	s := held()
	switch {
	case j.isFalse():
		s = broken(j.finding())
	case j.empty():
		s = j.emptied()
	case j.err() != nil:
		s = blind(j.err().Error())
	}
	s = s.until(stepsEnded.Add(j.within))
	if !j.since.IsZero() {
		s.due = later(j.since, stepsEnded).Add(j.linger)
	}
	s.expires = true
	return s
}

func (j *eventuallyJudge) tally() (int, string, int) {
	quantity, value := j.quantity()
	return j.evaluations, quantity, value
}
