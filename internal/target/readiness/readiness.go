// Package readiness is what a target says, before anything is created, of whether a run can work.
package readiness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/text/plaintext"
)

// Checker is a target that can examine itself without changing anything.
type Checker interface {
	Check(ctx context.Context, run Demand) Report
}

// Demand is what a run will ask of its target.
type Demand struct {
	// Kubernetes lists the versions whose programs must be on this machine.
	Kubernetes []string
	// Writes says that some scenario changes the cluster, and Azure that one needs ARM.
	Writes, Azure bool
}

// State is the outcome of one check.
type State string

// The states, which are also how they are printed.
const (
	OK State = "ok"
	// Unchecked means that the check could not be made, which stops nothing.
	Unchecked State = "unchecked"
	// Likely means that a run will probably fail. It is let try, with a warning.
	Likely State = "LIKELY"
	// Stops means that a run cannot work.
	Stops State = "STOPS"
)

// Finding is one check: its subject, what was seen and, for a problem, how to mend it.
type Finding struct {
	State               State
	Subject, Seen, Mend string
}

// Fine is a check that has passed.
func Fine(subject, format string, args ...any) Finding {
	return Finding{State: OK, Subject: subject, Seen: fmt.Sprintf(format, args...)}
}

// Unknown is a check that err has kept from being made.
func Unknown(subject string, err error) Finding {
	return Finding{State: Unchecked, Subject: subject, Seen: err.Error()}
}

func (f Finding) isProblem() bool { return f.State == Likely || f.State == Stops }

func (f Finding) String() string { return f.Subject + ": " + f.Seen + "; " + f.Mend }

// Report is the findings of one target, in the order that they were made.
type Report []Finding

// Ready says that no check has found a problem.
func (r Report) Ready() bool { return !slices.ContainsFunc(r, Finding.isProblem) }

// Enforce is how a run takes a report: it warns of what is likely, and fails on what stops it.
func (r Report) Enforce(warn func(text string)) error {
	var errs []error
	for _, f := range r {
		switch f.State {
		case Likely:
			warn(f.String())
		case Stops:
			errs = append(errs, errors.New(f.String()))
		}
	}
	return errors.Join(errs...)
}

// Text is a line for each finding, another for each way to mend, and a verdict.
func (r Report) Text() string {
	var text strings.Builder
	width, problems, unchecked := 0, 0, 0
	for _, f := range r {
		width = max(width, len(f.Subject))
	}
	for _, f := range r {
		fmt.Fprintf(&text, "%-9s  %-*s  %s\n", f.State, width, plaintext.Line(f.Subject), plaintext.Line(f.Seen))
		if f.isProblem() {
			problems++
			fmt.Fprintf(&text, "%-9s  %-*s  to mend: %s\n", "", width, "", plaintext.Line(f.Mend))
		} else if f.State == Unchecked {
			unchecked++
		}
	}
	switch {
	case problems > 0:
		fmt.Fprintf(&text, "Not ready: %d of %d checks found a problem.\n", problems, len(r))
	case unchecked > 0:
		fmt.Fprintf(&text, "Ready, as far as is known: %d of %d checks could not be made.\n", unchecked, len(r))
	default:
		text.WriteString("Ready.\n")
	}
	return text.String()
}
