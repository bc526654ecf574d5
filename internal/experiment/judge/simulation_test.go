package judge

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/relapse/relapse/reports"
)

// round is the step of simulated time, and of the heartbeat.
const round = MaxSilence / 3

// state gives each object's value in each of two selections. A value of 0 is
// bad, and 1 is missing, so that the CEL fails.
type state [2]map[string]int

func (s state) clone() state { return state{maps.Clone(s[0]), maps.Clone(s[1])} }

func (s state) has(value int) bool { return slices.Contains(slices.Collect(maps.Values(s[0])), value) }

func objectOf(name string, value int) Object {
	o := Object{"metadata": Object{"name": name}}
	if value != 1 {
		o["value"] = int64(value)
	}
	return o
}

// trouble is what may go wrong in a simulation.
type trouble struct{ lag, stalls, gaps, polled bool }

// simulation is a cluster, two watches that may lag, and a driver that does what
// an Observer does. It keeps the truth, which the judge never sees.
type simulation struct {
	r *rand.Rand
	trouble
	judge *Judge
	saved bytes.Buffer

	now     time.Time
	version uint64
	// states is every state from the start of the fault on, and writtenAt is how
	// long the cluster had been running since the last step at each.
	states    []state
	writtenAt []time.Duration
	queues    [2][]Entry
	// running is the time since the last step in which the API server was up, and
	// watched that in which relapse was too.
	running, watched time.Duration
	stallCount       int
	hadGap           bool
}

func (s *simulation) record(t *testing.T, e Entry) {
	s.now = s.now.Add(time.Nanosecond)
	if e.At = s.now; s.polled && e.Source == 1 {
		e.Version = 0
	}
	s.judge.Apply(t.Context(), e)
	if err := json.NewEncoder(&s.saved).Encode(e); err != nil {
		t.Fatal(err)
	}
}

func (s *simulation) present() state { return s.states[len(s.states)-1] }

func (s *simulation) write() {
	next, source, name := s.present().clone(), s.r.IntN(2), fmt.Sprint(s.r.IntN(3))
	was, exists := next[source][name]
	e := Entry{Event: Written, Source: source, Version: s.version + 1}
	if next[source][name] = s.r.IntN(14); exists && s.r.IntN(4) == 0 {
		delete(next[source], name)
		e.Event, e.Objects = Deleted, []Object{objectOf(name, was)}
	} else if e.Objects = []Object{objectOf(name, next[source][name])}; exists && was == next[source][name] {
		return
	}
	s.version++
	s.states, s.writtenAt, s.queues[source] = append(s.states, next), append(s.writtenAt, s.running), append(s.queues[source], e)
}

func (s *simulation) list(t *testing.T, source int) {
	e := Entry{Event: Listed, Source: source, Version: s.version}
	for name, value := range s.present()[source] {
		e.Objects = append(e.Objects, objectOf(name, value))
	}
	s.queues[source] = nil
	s.record(t, e)
}

func (s *simulation) deliver(t *testing.T, source, count int) {
	for _, e := range s.queues[source][:count] {
		s.record(t, e)
	}
	s.queues[source] = s.queues[source][count:]
}

func (s *simulation) catchUp(t *testing.T) {
	for _, source := range s.r.Perm(2) {
		since := s.now.Add(time.Nanosecond)
		s.deliver(t, source, len(s.queues[source]))
		s.record(t, Entry{Event: CaughtUp, Source: source, Version: s.version, Since: since})
	}
}

// advance plays one round, in which the cluster writes if it is busy.
func (s *simulation) advance(t *testing.T, busy bool) {
	if s.stalls && s.r.IntN(8) == 0 {
		s.stallCount++
		relapseOnly := s.r.IntN(2) == 0
		for range 40 {
			if s.now = s.now.Add(round); relapseOnly {
				s.running += round
			}
			if relapseOnly && busy && s.r.IntN(20) == 0 {
				s.write()
			}
		}
	}
	s.now, s.running, s.watched = s.now.Add(round), s.running+round, s.watched+round
	for n := s.r.IntN(3); busy && n > 0; n-- {
		s.write()
	}
	for _, source := range s.r.Perm(2) {
		count := len(s.queues[source])
		if s.lag {
			count = s.r.IntN(count+1) * s.r.IntN(2)
		}
		if s.gaps && s.r.IntN(30) == 0 {
			s.hadGap = true
			s.record(t, Entry{Event: Gap, Source: source, Text: "a gap"})
			s.list(t, source)
		} else {
			s.deliver(t, source, count)
		}
	}
	s.record(t, Entry{Event: Heartbeat})
}

// simulate plays one arm to its end, and returns the judge's answer.
func simulate(t *testing.T, r *rand.Rand, rule Rule, tr trouble) (*simulation, reports.State) {
	plan := Plan{Began: time.Unix(0, 0), Sources: make([]Source, 2), Rules: []Rule{rule}}
	s := &simulation{r: r, trouble: tr, judge: New(plan), now: plan.Began, version: 1, states: []state{{{}, {}}}}
	if err := json.NewEncoder(&s.saved).Encode(plan); err != nil {
		t.Fatal(err)
	}
	for range r.IntN(6) {
		s.write()
	}
	s.states, s.writtenAt = []state{s.present()}, []time.Duration{0}
	s.list(t, 0)
	s.list(t, 1)
	s.catchUp(t)
	s.record(t, Entry{Event: FaultBegan})
	s.record(t, Entry{Event: StepsEnded})
	for busyFor := r.IntN(14); ; busyFor-- {
		s.advance(t, busyFor > 0)
		asked := s.judge.Watched(s.now)
		status := s.judge.Status(0, asked)
		if !status.WantsRead && !status.Final && asked < status.Due {
			continue
		}
		s.catchUp(t)
		if status = s.judge.Status(0, asked); status.Final || asked >= status.Due {
			return s, status.State
		}
	}
}

// slack is the most time that can count as watched though it was not.
func (s *simulation) slack() time.Duration { return time.Duration(s.stallCount)*MaxSilence + round }

func (s *simulation) ever(is func(state) bool) bool { return slices.ContainsFunc(s.states, is) }

func (s *simulation) everHeld() bool { return s.ever(func(s state) bool { return len(s[0]) > 0 }) }
