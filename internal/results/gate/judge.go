package gate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/results/evidence"
	"github.com/relapse/relapse/internal/results/stats"
	"github.com/relapse/relapse/internal/text/plaintext"
	"github.com/relapse/relapse/reports"
)

const (
	// clockSkew is how far ahead of ours the clock of another machine may be.
	clockSkew = 15 * time.Minute
	// zoneSkew is the same for JUnit, where timestamps are often in local time
	// and name no zone.
	zoneSkew = 14*time.Hour + clockSkew
)

// Judge holds the evidence against the policy, as of now.
func (p Policy) Judge(set evidence.Set, now time.Time) Decision {
	j := judge{
		policy: p, now: now, run: set.Run,
		covered: make([]bool, len(set.Run.Results)), counted: make([]bool, len(set.Run.Results)),
		used: make([]bool, len(p.Waivers)),
	}
	for _, err := range set.Unreadable {
		j.block("unreadable input", err.Error())
	}
	for _, path := range set.Empty {
		j.block(path, "missing: it holds no results")
	}
	if set.Run.ID != "" {
		j.runs()
	}
	for i, rule := range p.Require {
		if len(rule.Tests) > 0 {
			j.tests(i+1, rule)
		} else {
			j.scenarios(i+1, rule)
		}
	}
	j.waivers()
	if p.MaxAge != nil && len(set.Undated) > 0 {
		j.Notes = append(j.Notes, fmt.Sprintf("%s had no timestamp, so the modification time stood in: %s",
			plaintext.Count(len(set.Undated), "JUnit file"), brief(strings.Join(set.Undated, ", "))))
	}
	j.regions()
	j.Passed = j.count(Blocked) == 0
	return j.Decision
}

type judge struct {
	Decision
	policy Policy
	now    time.Time
	run    reports.Run
	// covered marks the results that a rule asked for, counted those that
	// regions are compared by, and used the waivers that excused something.
	covered, counted, used []bool
}

func (j *judge) block(subject, reason string) {
	j.Findings = append(j.Findings, Finding{Status: Blocked, Subject: subject, Reason: reason})
}

// staleness says how a run is too old, or "" if it is not.
func (j *judge) staleness(source *reports.Run) string {
	if age := j.now.Sub(source.StartedAt); j.policy.MaxAge != nil && age > *j.policy.MaxAge {
		return fmt.Sprintf("%s old, and maxAge is %s", short(age.Round(time.Minute)), short(*j.policy.MaxAge))
	}
	return ""
}

func short(d time.Duration) string {
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}

// admit adds one result to a sample, unless its date rules it out.
func (j *judge) admit(s *sample, source *reports.Run, skew time.Duration, verdict reports.Verdict, reason string) bool {
	switch why := j.staleness(source); {
	case why != "":
		note(&s.setAside, stale, why)
		return false
	case source.StartedAt.After(j.now.Add(skew)):
		// It would never go stale, and to set it aside might hide a failure.
		note(&s.unproven, future, source.StartedAt.UTC().Format(time.RFC3339))
		return false
	}
	s.add(verdict, reason)
	return true
}

// conclude judges a sample, and lets a waiver that covers it excuse it.
func (j *judge) conclude(f Finding, s *sample, rule Rule, covers func(Waiver) bool) Finding {
	met, reason := s.judge(rule)
	f.Status, f.Reason, f.Count = Met, reason, s.Count
	if met {
		return f
	}
	f.Status = Blocked
	for i, w := range j.policy.Waivers {
		if j.now.Before(w.Expires.end()) && covers(w) {
			j.used[i] = true
			f.Status, f.Reason = Waived, fmt.Sprintf("%s, until %s; %s", w.Reason, w.Expires, reason)
			break
		}
	}
	return f
}

func (j *judge) waivers() {
	for i, w := range j.policy.Waivers {
		subject := "the waiver for " + string(w.Test) + stats.Cell{Scenario: string(w.Scenario), Target: string(w.Target), Region: string(w.Region), Variant: w.Variant.String()}.String()
		switch {
		case !j.now.Before(w.Expires.end()):
			j.block(subject, fmt.Sprintf("expired on %s (%s); renew it or remove it", w.Expires, w.Reason))
		case !j.used[i]:
			j.Notes = append(j.Notes, subject+" excused nothing")
		}
	}
}

// regions names those that are worse than the rest, and owns up to the
// failures that no rule looked at.
func (j *judge) regions() {
	counts := map[stats.Cell]stats.Count{}
	var ignored []string
	seen := map[stats.Cell]bool{}
	for i := range j.run.Results {
		r := &j.run.Results[i]
		cell, failed := cellOf(r), r.Verdict != reports.Held && r.Verdict != reports.Skipped
		if j.counted[i] && r.Verdict != reports.Skipped {
			count := counts[cell]
			count.Runs++
			if failed {
				count.Failures++
			}
			counts[cell] = count
		}
		if failed && !j.covered[i] && !seen[cell] && j.staleness(&j.run.Merged[r.From]) == "" {
			seen[cell] = true
			ignored = append(ignored, cell.String())
		}
	}
	j.Outliers = stats.Outliers(counts)
	if len(ignored) > 0 {
		j.Notes = append(j.Notes, "no rule covers these, which did not hold: "+brief(strings.Join(ignored, ", ")))
	}
}

func cellOf(r *reports.Result) stats.Cell {
	return stats.Cell{Scenario: r.Scenario, Target: r.Target, Region: r.Region, Variant: r.Variant.String()}
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
