package world

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Duration is a literal such as "2s", or the name of an interval.
type Duration string

// The intervals that each target sets.
const (
	// Reconcile is time enough for a controller to act on a change.
	Reconcile Duration = "reconcile"
	// PodReady is time enough for a pod to be placed and started.
	PodReady Duration = "pod-ready"
	// NodeReady is time enough for a booted machine to become a Ready Node.
	NodeReady Duration = "node-ready"
	// CloudOperation is time enough for a long-running ARM operation.
	CloudOperation Duration = "cloud-operation"
)

// maxDuration leaves room for the largest --time-scale, and for sums of windows.
const maxDuration = 7 * 24 * time.Hour

// UnmarshalText accepts a known name or a literal that is not negative.
func (d *Duration) UnmarshalText(text []byte) error {
	names := []string{string(Reconcile), string(PodReady), string(NodeReady), string(CloudOperation)}
	if length, err := time.ParseDuration(string(text)); (err != nil || length < 0) && !slices.Contains(names, string(text)) {
		return fmt.Errorf("%q is not a duration; write one such as 30s, or one of %s", text, strings.Join(names, ", "))
	}
	if length, _ := time.ParseDuration(string(text)); length > maxDuration {
		return fmt.Errorf("%q is longer than the limit of %.0fh", text, maxDuration.Hours())
	}
	*d = Duration(text)
	return nil
}

// Or returns d, or fallback where d was left out.
func (d Duration) Or(fallback Duration) Duration {
	if d == "" {
		return fallback
	}
	return d
}

// Intervals gives the named intervals their lengths.
type Intervals map[Duration]time.Duration

// Timing turns durations into lengths of time for one run.
type Timing struct {
	Intervals Intervals
	// Scale is --time-scale, which stretches literals too.
	Scale float64
}

// Of returns the length of d, and 0 where d is empty.
func (t Timing) Of(d Duration) time.Duration {
	length, named := t.Intervals[d]
	if !named {
		length, _ = time.ParseDuration(string(d)) // UnmarshalText has vouched for it
	}
	return time.Duration(float64(length) * t.Scale)
}

// DefaultTimeout bounds work that has no limit of its own, so that nothing hangs for good.
func (t Timing) DefaultTimeout() time.Duration { return max(t.Of("10m"), 4*t.Of(CloudOperation)) }
