// Package plan derives fault plans from the traces of fault-free runs, orders them,
// and shrinks one that has found something. It does no I/O.
package plan

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/relapse/relapse/internal/component/apiproxy"
)

// Down is a subject that is stopped before a step, and started after it.
const Down apiproxy.Kind = "down"

const (
	// LongHold outlasts the 10 s for which some controllers wait for their caches.
	LongHold = 15 * time.Second
	// LongRefusal outlasts a handful of retries at client-go's usual backoff.
	LongRefusal = 3 * time.Second
)

// Plan is one fault in one run of the workload.
type Plan struct {
	Kind apiproxy.Kind
	// Stage is the step before which the fault is put in force, from 1. It ends once
	// the subject is quiet after that step or, with Across, after the next.
	Stage  int
	Across bool
	// Duration, if set, is how long the fault lasts from its first hit.
	Duration time.Duration
	Trigger

	promise promise
}

// Trigger says what sets a fault off, in the terms of injectAPIFault. It never goes by time.
type Trigger struct {
	Client                            string
	Verb                              apiproxy.Verb
	Resource, Subresource, ObjectName string
	// When is CEL, and Change says the same in words.
	When, Change string
	Skip         int
}

// Last returns the last stage in which the fault is in force.
func (p Plan) Last() int {
	if p.Across {
		return p.Stage + 1
	}
	return p.Stage
}

// Holds says that the fault keeps something from the subject until a step ends it.
func (p Plan) Holds() bool {
	return p.Duration == 0 && p.Kind != apiproxy.Crash && p.Kind != apiproxy.LoseReply && p.Kind != apiproxy.Fail
}

// Reconnects says that the subject must make its watches again after the fault.
func (p Plan) Reconnects() bool { return p.Kind == apiproxy.ExpireWatch || p.Kind == apiproxy.Outage }

// String names the plan. No two plans of a workload share a name.
func (p Plan) String() string {
	if p.Across {
		return fmt.Sprintf("steps %d and %d: %s", p.Stage, p.Last(), p.Fault())
	}
	return fmt.Sprintf("step %d: %s", p.Stage, p.Fault())
}

// Fault says what happens, as a clause.
func (p Plan) Fault() string {
	var lasts string
	if p.Duration > 0 {
		lasts = " for " + p.Duration.String()
	}
	switch p.Kind {
	case Down:
		return p.Client + " is down"
	case apiproxy.Outage:
		return p.Client + " cannot reach the API server"
	case apiproxy.HoldWatch:
		return fmt.Sprintf("the watch of %s lags%s in %s, from %s", p.Resource, lasts, p.Client, p.what("event"))
	case apiproxy.ExpireWatch:
		return fmt.Sprintf("the watch of %s expires in %s, which misses its events and lists again", p.Resource, p.Client)
	}
	request := string(p.Verb) + " of " + p.Resource
	if p.Subresource != apiproxy.NoSubresource {
		request += "/" + p.Subresource
	}
	format := map[apiproxy.Kind]string{
		apiproxy.Crash: "%s crashes after %s", apiproxy.LoseReply: "%s loses the reply to %s", apiproxy.Fail: "%s is answered 500 to %s",
		apiproxy.Delay: "%s waits for the reply to %s", apiproxy.HoldWrite: "%s is kept from making %s",
	}[p.Kind]
	return fmt.Sprintf(format, p.Client, p.what(request)) + lasts
}

// what reads "its 2nd update of jobs/status (work) that sets status.ready".
func (t Trigger) what(noun string) string {
	text := "its " + ordinal(t.Skip+1) + " " + noun
	if t.ObjectName != "" {
		text += " (" + t.ObjectName + ")"
	}
	if t.Change != "" {
		text += " that " + t.Change
	}
	return text
}

func ordinal(n int) string {
	suffix := "th"
	if last := n % 10; last >= 1 && last <= 3 && n%100/10 != 1 {
		suffix = []string{"st", "nd", "rd"}[last-1]
	}
	return fmt.Sprint(n, suffix)
}

func (p Plan) hash(seed int64) uint64 {
	sum := sha256.Sum256(fmt.Append(nil, seed, p))
	return binary.BigEndian.Uint64(sum[:])
}

// InShard goes by the plan's name alone, so that shards whose fault-free runs have
// differed a little still never try the same plan.
func (p Plan) InShard(index, count int) bool { return p.hash(0)%uint64(count) == uint64(index) }
