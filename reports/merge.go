package reports

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/relapse/relapse/internal/results/junit"
)

// Merge makes one record of many, in which whatever was given twice appears
// once. Each result keeps the date, meta and shard of its own run, so a merged
// record can be merged again, also with its sources. Results come out in order
// of scenario, target, region, variant and repetition, however the work was split.
// Merged lists their runs, even if there is only one.
func Merge(runs ...Run) Run {
	m := merger{index: map[string]int{}, seen: map[identity]bool{}, latest: map[int]time.Time{}}
	for _, run := range runs {
		m.add(run)
	}
	m.dateFailures()
	merged := m.header()
	merged.Format, merged.Merged = Format, m.sources
	merged.Tests = m.tests
	merged.Results = append([]Result{}, m.results...)
	slices.SortStableFunc(merged.Results, func(a, b Result) int {
		return cmp.Or(cmp.Compare(a.Scenario, b.Scenario), cmp.Compare(a.Target, b.Target),
			cmp.Compare(a.Region, b.Region), compareVariants(a.Variant.String(), b.Variant.String()), cmp.Compare(a.Repetition, b.Repetition))
	})
	return merged
}

// sources returns the runs that the From of each result and test points into:
// those of a merged record, or else the run itself.
func (r Run) sources() []Run {
	if len(r.Merged) > 0 {
		return r.Merged
	}
	r.Results, r.Tests = nil, nil
	return []Run{r}
}

type identity [sha256.Size]byte

func identify(parts ...any) identity {
	return sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
}

type merger struct {
	sources []Run
	index   map[string]int
	seen    map[identity]bool
	results []Result
	tests   []Test
	// latest is the last start that any copy of a source claims.
	latest map[int]time.Time
}

func (m *merger) add(run Run) {
	sources := run.sources()
	from := make([]int, len(sources))
	trouble := run.ownTrouble()
	for i, source := range sources {
		source.Interrupted, source.Errors = source.Interrupted || trouble.Interrupted, slices.Concat(source.Errors, trouble.Errors)
		from[i] = m.addSource(source)
	}
	// Within one record, like results and tests are repetitions, so they are counted.
	occurrences := map[identity]int{}
	isNew := func(id identity) bool {
		occurrences[id]++
		return m.first(identify(string(id[:]), occurrences[id]))
	}
	for _, r := range run.Results {
		// The verdict is part of the identity, so that where two copies
		// disagree, the pass cannot hide the failure.
		if isNew(identify(sources[r.From].ID, r.Scenario, r.Source, r.Digest, r.Target, r.Region, r.Variant.String(), r.Repetition, r.Seed, fmt.Sprint(r.Params), r.Verdict)) {
			r.From = from[r.From]
			m.results = append(m.results, r)
		}
	}
	for _, t := range run.Tests {
		if isNew(identify(sources[t.From].ID, t.Class, t.Name, t.Outcome)) {
			t.From = from[t.From]
			m.tests = append(m.tests, t)
		}
	}
}

func (m *merger) first(id identity) bool {
	seen := m.seen[id]
	m.seen[id] = true
	return !seen
}

func (m *merger) addSource(source Run) int {
	key := fmt.Sprintf("%q %v %q", source.ID, source.Shard, source.Meta)
	i, known := m.index[key]
	if !known {
		i = len(m.sources)
		m.index[key] = i
		m.sources = append(m.sources, Run{
			Format: Format, ID: source.ID, StartedAt: source.StartedAt, Meta: map[string]string{},
			Version: source.Version, Shard: source.Shard, Results: []Result{},
		})
		maps.Copy(m.sources[i].Meta, source.Meta)
	}
	m.sources[i].absorb(source)
	if source.StartedAt.After(m.latest[i]) {
		m.latest[i] = source.StartedAt
	}
	return i
}

// dateFailures gives a source that holds only tests that did not pass its
// latest date, so that an old copy cannot make a fresh failure stale.
func (m *merger) dateFailures() {
	onlyFailures := map[int]bool{}
	for _, t := range m.tests {
		soFar, seen := onlyFailures[t.From]
		onlyFailures[t.From] = (soFar || !seen) && t.Outcome != string(junit.Passed)
	}
	for _, r := range m.results {
		delete(onlyFailures, r.From)
	}
	for i, only := range onlyFailures {
		if only {
			m.sources[i].StartedAt = m.latest[i]
		}
	}
}

// ownTrouble is the interruption and the errors that a merged record has, and none of its sources.
func (r Run) ownTrouble() Run {
	own := Run{Interrupted: r.Interrupted, Errors: slices.Clone(r.Errors)}
	for _, source := range r.sources() {
		own.Interrupted = own.Interrupted && !source.Interrupted
		own.Errors = slices.DeleteFunc(own.Errors, func(text string) bool { return slices.Contains(source.Errors, text) })
	}
	return own
}

// absorb takes the worse of two headers: the earlier start, and all trouble.
func (r *Run) absorb(other Run) {
	if other.StartedAt.Before(r.StartedAt) {
		r.StartedAt = other.StartedAt
	}
	r.Interrupted = r.Interrupted || other.Interrupted
	for _, text := range other.Errors {
		if !slices.Contains(r.Errors, text) {
			r.Errors = append(r.Errors, text)
		}
	}
}

func (m *merger) header() Run {
	switch len(m.sources) {
	case 0:
		return Run{ID: "empty", StartedAt: time.Now().UTC(), Meta: map[string]string{}}
	case 1:
		return m.sources[0]
	}
	id := identify(slices.Sorted(maps.Keys(m.index)))
	merged := Run{
		ID: fmt.Sprintf("merged-%x", id[:6]), StartedAt: m.sources[0].StartedAt,
		Meta: maps.Clone(m.sources[0].Meta),
	}
	for _, source := range m.sources {
		merged.absorb(source)
		maps.DeleteFunc(merged.Meta, func(key, value string) bool { return source.Meta[key] != value })
	}
	return merged
}
