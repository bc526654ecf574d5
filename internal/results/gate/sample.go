package gate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/results/stats"
	"github.com/relapse/relapse/internal/text/plaintext"
	"github.com/relapse/relapse/reports"
)

// sample is the evidence that one rule has about one cell or one test.
type sample struct {
	stats.Count
	// firstFailure is the reason that the first failure gave.
	firstFailure string
	// unproven holds the results that neither passed nor failed, and the reason
	// of the first, by what they were instead.
	unproven map[string]*instances
	// setAside holds the results that do not count, by cause.
	setAside map[string]*instances
	variant  reports.Variant
}

type instances struct {
	n       int
	example string
}

func note(in *map[string]*instances, key, example string) {
	noteAll(in, key, instances{n: 1, example: example})
}

func noteAll(in *map[string]*instances, key string, more instances) {
	if *in == nil {
		*in = map[string]*instances{}
	}
	if (*in)[key] == nil {
		(*in)[key] = &instances{example: more.example}
	}
	(*in)[key].n += more.n
}

// The causes for which evidence does not count, or counts against a release.
const (
	stale     = "stale"
	future    = "dated in the future"
	simulated = "from simulated Azure"
	unmatched = "outside the rule's match"
)

func (s *sample) add(verdict reports.Verdict, reason string) {
	switch verdict {
	case reports.Held:
		s.Runs++
	case reports.Skipped, reports.Inconclusive:
		note(&s.unproven, string(verdict), reason)
	default:
		if s.Failures == 0 {
			s.firstFailure = reason
		}
		s.Runs++
		s.Failures++
	}
}

func (s *sample) counts() bool { return s.Runs > 0 || len(s.unproven) > 0 }

// judge says whether the sample meets the rule, and why.
func (s *sample) judge(rule Rule) (met bool, reason string) {
	if !s.counts() {
		if len(s.setAside) == 0 {
			return false, "missing: there is no result"
		}
		return false, "missing: no result counts; " + describe(s.setAside)
	}
	var against, remarks []string
	if len(s.unproven) > 0 {
		against = append(against, describe(s.unproven))
	}
	record := fmt.Sprintf("%d of %s failed", s.Failures, plaintext.Count(s.Runs, "run"))
	if s.Failures == 0 {
		record = plaintext.Count(s.Runs, "clean run")
	}
	switch rate := rule.MaxFailureRate; {
	case rate != nil && s.Upper() > *rate:
		more := s.MoreNeeded(*rate)
		against = append(against, fmt.Sprintf("%s, so the failure rate may be as high as %s (95%% upper bound), over the limit of %s; %s needed",
			record, stats.Percent(s.Upper()), stats.Percent(*rate), plaintext.Count(more, "more clean run")))
	case rate != nil:
		record += fmt.Sprintf(", so the failure rate is at most %s (95%% upper bound), within the limit of %s", stats.Percent(s.Upper()), stats.Percent(*rate))
	case s.Failures > 0:
		against = append(against, record)
	}
	if rule.MinRuns != nil && s.Runs < *rule.MinRuns {
		against = append(against, fmt.Sprintf("only %s, and minRuns is %d: %d more needed", plaintext.Count(s.Runs, "run"), *rule.MinRuns, *rule.MinRuns-s.Runs))
	}
	if len(against) > 0 && s.firstFailure != "" {
		remarks = append(remarks, "first failure: "+brief(s.firstFailure))
	}
	if len(s.setAside) > 0 {
		remarks = append(remarks, "not counted: "+describe(s.setAside))
	}
	if met = len(against) == 0; met {
		against = []string{record}
	}
	return met, strings.Join(slices.Concat(against, remarks), "; ")
}

// describe reads "2 results are stale (3d old, and maxAge is 48h)".
func describe(groups map[string]*instances) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		verb := " are "
		if groups[key].n == 1 {
			verb = " is "
		}
		text := plaintext.Count(groups[key].n, "result") + verb + key
		if example := groups[key].example; example != "" {
			text += " (" + brief(example) + ")"
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, ", ")
}

func brief(text string) string { return plaintext.Cap(plaintext.Line(text), 240) }
