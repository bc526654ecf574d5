package judge

import "time"

// MaxSilence is how much time counts as watched after a heartbeat. The rest of a
// longer silence does not count, so a window that a stall has eaten is made up.
const MaxSilence = 750 * time.Millisecond

// clock turns wall time into watched time, in which every window is measured.
type clock struct {
	lastBeat time.Time
	watched  time.Duration // at lastBeat
}

func (c *clock) at(wall time.Time) time.Duration {
	return c.watched + min(max(wall.Sub(c.lastBeat), 0), MaxSilence)
}

func (c *clock) beat(wall time.Time) { c.lastBeat, c.watched = wall, c.at(wall) }

// moment is a point in time on both clocks.
type moment struct {
	wall    time.Time
	watched time.Duration
}
