package judge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/relapse/relapse/reports"
)

// Plan is the first line of a history: what is read, and what is claimed of it.
type Plan struct {
	Began   time.Time `json:"began"`
	Sources []Source  `json:"sources"`
	Rules   []Rule    `json:"rules"`
}

// Source is one selection.
type Source struct {
	// Name reads "Pod with app=web", Noun "Pod" and Plural "Pods".
	Name   string `json:"name"`
	Noun   string `json:"noun"`
	Plural string `json:"plural"`
	// Measured says that its objects are measurements, so that while it has none nothing is known.
	Measured bool `json:"measured,omitempty"`
}

// Kind is a kind of check.
type Kind string

// DryRun stands for both admits and denies, whose answer is an entry of the history.
const (
	Always     Kind = "always"
	Eventually Kind = "eventually"
	Preserved  Kind = "preserved"
	Settles    Kind = "settles"
	DryRun     Kind = "dry-run"
)

// Rule is one check, with its durations worked out.
type Rule struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Sources are indexes into Plan.Sources: "of", and then each of "with".
	Sources    []int       `json:"sources,omitempty"`
	Expression *Expression `json:"expression,omitempty"`
	// Describe, if set, words a violation in place of the values that Expression read.
	Describe   *Expression   `json:"describe,omitempty"`
	MayBeEmpty bool          `json:"mayBeEmpty,omitempty"`
	Within     time.Duration `json:"within,omitempty"`
	For        time.Duration `json:"for,omitempty"`
	// Baseline says that an eventually check must be true before the fault.
	Baseline bool `json:"baseline,omitempty"`
}

// Window is how long after the last step the rule can take to show damage.
func (r Rule) Window() time.Duration {
	if r.Kind == Eventually {
		return r.Within
	}
	return r.Within + r.For
}

// Event is a kind of entry.
type Event string

const (
	// Listed gives all the Objects of a Source.
	Listed Event = "listed"
	// Written and Deleted give one object of a Source, as its watch did.
	Written Event = "written"
	Deleted Event = "deleted"
	// CaughtUp says that every write to a Source before Since has been
	// delivered, as a read that began then has shown.
	CaughtUp Event = "caught-up"
	// Gap says that writes to a Source may have been missed, and Text says why.
	Gap Event = "gap"
	// Unreadable says that a read of a Source has failed, and Text says why. Nothing
	// is known of the Source until a Gap and a Listed follow.
	Unreadable Event = "unreadable"
	// Heartbeat says that relapse is running and the API server answers.
	Heartbeat Event = "heartbeat"
	// Tick only moves the time on.
	Tick Event = "tick"
	// FaultBegan and StepsEnded mark the start of the fault and the end of the last step.
	FaultBegan Event = "fault-began"
	StepsEnded Event = "steps-ended"
	// Answered gives the State of a Rule's dry run. Text and Detail say what was seen.
	Answered Event = "answered"
)

// Entry is one thing that was observed.
type Entry struct {
	At      time.Time `json:"at"`
	Event   Event     `json:"event"`
	Source  int       `json:"source,omitempty"`
	Objects []Object  `json:"objects,omitempty"`
	// Version is the resource version of the write or the read, and 0 where there is none.
	Version uint64    `json:"version,omitempty"`
	Since   time.Time `json:"since,omitzero"`

	Rule   int           `json:"rule,omitempty"`
	State  reports.State `json:"state,omitempty"`
	Text   string        `json:"text,omitempty"`
	Detail string        `json:"detail,omitempty"`
}

// Replay judges a saved history: a Plan and then its entries, each a line of JSON.
func Replay(ctx context.Context, history io.Reader) (*Judge, error) {
	lines := json.NewDecoder(history)
	var plan Plan
	if err := lines.Decode(&plan); err != nil {
		return nil, fmt.Errorf("line 1: %w", err)
	}
	j := New(plan)
	for n := 2; ; n++ {
		var line json.RawMessage
		var entry Entry
		err := lines.Decode(&line)
		if errors.Is(err, io.EOF) {
			return j, nil
		}
		// This decoder keeps whole numbers whole, as a Kubernetes client does.
		if err == nil {
			err = utiljson.Unmarshal(line, &entry)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", n, err)
		}
		j.Apply(ctx, entry)
	}
}
